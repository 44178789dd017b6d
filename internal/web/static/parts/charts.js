// Lays the series of one run or several out as charts.
import { lineChart } from '../lib/chart.js';
import { button } from '../lib/components.js';
import { h, patch } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { searchBox } from '../lib/forms.js';

const atFirst = 12;

function usageTitle(name) {
  return name.replace(/system\/(.*)/, (_, what) => ({ 'cpu-cores': 'CPU, cores', 'memory-mib': 'Memory, MiB' })[what]
    ?? what.replace(/^gpu(\d+)-percent$/, 'GPU $1, % busy').replace(/^gpu(\d+)-memory-mib$/, 'GPU $1 memory, MiB'));
}

/** A grid whose charts last from one drawing to the next. */
function chartGrid(title, id) {
  const grid = h('.grid', { id }), more = h('.row'), element = h('section.stack', { hidden: true }, title && h('h2', title), grid, more);
  let charts = new Map(), most = atFirst;
  function draw(groups, log) {
    const shown = groups.slice(0, most), before = [...charts.keys()].join('\n');
    charts = new Map(shown.map(({ key }) => [key, charts.get(key) ?? lineChart({})]));
    if ([...charts.keys()].join('\n') !== before) grid.replaceChildren(...[...charts.values()].map(chart => chart.element));
    element.hidden = !groups.length;
    for (const { key, name, unit, usage, lines } of shown) {
      charts.get(key).element.dataset.metric = name;
      charts.get(key).draw(lines, { title: usageTitle(name), unit, log: log && !usage, zero: usage });
    }
    patch(more, groups.length > most && button(`Show ${count(groups.length - most, 'more chart')}`, () => { most = Infinity; draw(groups, log); }));
  }
  return { element, draw };
}

/** Returns controls, an element, and draw, which takes series that each have a label and a style too. Changed follows the filter. */
export function chartBoard(view, changed = () => {}) {
  const metrics = chartGrid('', 'charts'), usage = chartGrid('Resources', 'resource-charts');
  const matches = ({ name }) => `${name} ${usageTitle(name)}`.toLowerCase().includes((view.query.get('metric') ?? '').toLowerCase());
  const isLog = () => view.query.get('scale') === 'log';
  const set = changes => {
    view.setQuery(changes);
    scale.setAttribute('aria-pressed', isLog());
    draw(all);
    changed();
  };
  const scale = button('Log scale', () => set({ scale: isLog() ? '' : 'log' }), { id: 'log-scale', 'aria-pressed': isLog() });
  let all = [];
  function draw(series) {
    all = series;
    const groups = [...Map.groupBy(series.filter(matches), ({ name, unit }) => `${name} ${unit}`)]
      .map(([key, lines]) => ({ ...lines[0], key, lines })).filter(({ lines }) => lines.some(line => line.count > 1));
    metrics.draw(groups.filter(group => !group.usage), isLog());
    usage.draw(groups.filter(group => group.usage));
  }
  return {
    controls: [searchBox({ label: 'Filter metrics', id: 'metric-filter', value: view.query.get('metric'), changed: metric => set({ metric }) }), scale],
    element: h('.stack.board', metrics.element, usage.element), draw, matches,
  };
}
