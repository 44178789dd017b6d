import { svg } from './dom.js';

// Each is one path on a grid of 24.
const paths = {
  runs: 'M3 12h4l3-7 4 14 3-7h4',
  pipelines: 'M3 9h5v6H3zM16 3h5v6h-5zM16 15h5v6h-5zM8 12h4M16 6h-4v12h4',
  tuning: 'M4 7h9M17 7h3M4 17h3M11 17h9M13 4.5h4v5h-4zM7 14.5h4v5H7z',
  gpus: 'M6 6h12v12H6zM10 10h4v4h-4zM9 3v3M15 3v3M9 18v3M15 18v3M3 9h3M3 15h3M18 9h3M18 15h3',
  notebooks: 'M6 3h13v18H6zM4 8h4M4 12h4M4 16h4M12 8h4',
  models: 'M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9',
  submit: 'M12 16V4M7 9l5-5 5 5M4 16v4h16v-4',
  download: 'M12 4v12M7 11l5 5 5-5M4 17v3h16v-3',
  copy: 'M9 9h11v11H9zM5 15H4V4h11v1',
  search: 'M11 4a7 7 0 100 14 7 7 0 000-14zM16 16l5 5',
  theme: 'M12 4a8 8 0 100 16 8 8 0 000-16zM12 4v16M12 9l5-3M12 14l7.5-4.5M12 19l7.5-4.5',
  stop: 'M7 7h10v10H7z',
  play: 'M8 5l11 7-11 7z',
  again: 'M4 12a8 8 0 102.5-5.8L4 8.5M4 4v4.5h4.5',
  trash: 'M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13',
  plus: 'M12 5v14M5 12h14',
  close: 'M6 6l12 12M18 6L6 18',
  check: 'M5 12.5l4.5 4.5L19 7.5',
  alert: 'M12 4l9 16H3zM12 10v4M12 17v.1',
  lock: 'M6 11h12v9H6zM8.5 11V8a3.5 3.5 0 017 0v3',
  file: 'M6 3h8l4 4v14H6zM14 3v4h4',
  external: 'M14 4h6v6M20 4l-9 9M18 14v6H4V6h6',
};

export const icon = name => svg('svg.icon', { viewBox: '0 0 24 24', 'aria-hidden': true }, svg('path', { d: paths[name] }));
