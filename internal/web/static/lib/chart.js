// A chart of lines, in SVG, with the values under the pointer or the arrow keys.
import { h, patch, svg } from './dom.js';
import { duration, number } from './format.js';

const height = 210, top = 12, right = 14, bottom = 22;

export const seriesColour = style => `var(--series-${style % 8})`;
export const swatch = style => h('span.swatch', { style: { background: seriesColour(style) } });

/** Round values that span a range. Steps, if given, are the only distances between them. */
function ticks(low, high, wanted, steps) {
  const rough = (high - low) / wanted, power = 10 ** Math.floor(Math.log10(rough));
  const step = steps?.find(size => size >= rough) ?? [1, 2, 5, 10].map(n => n * power).find(size => size >= rough);
  const first = Math.floor(low / step + 1e-9), length = Math.min(Math.ceil(high / step - 1e-9) - first + 1, 30);
  return length > 1 ? Array.from({ length }, (_, i) => Number(((first + i) * step).toPrecision(12))) : [low, high];
}

function range(values) {
  let low = Infinity, high = -Infinity;
  for (const value of values) [low, high] = [Math.min(low, value), Math.max(high, value)];
  if (low > high) return [0, 1];
  const margin = Math.abs(low) / 10 || 1;
  return high - low > Math.abs(low) * 1e-9 ? [low, high] : [low - margin, high + margin];
}

function valueMarks(values, { log, zero }) {
  if (!log) return ticks(...range(zero ? [0, ...values, values.some(value => value > 0) ? 0 : 1] : values), 5);
  const [low, high] = range(values.map(Math.log10));
  if (high - low >= 1.5) return ticks(low, high, 4, [1, 2, 5, 10]).map(power => 10 ** power);
  const round = [0, 1, 2, 3].flatMap(i => [1, 2, 5].map(n => n * 10 ** (Math.floor(low) + i)));
  return round.slice(Math.max(round.findLastIndex(value => value <= 10 ** low), 0), round.findIndex(value => value >= 10 ** high) + 1);
}

function markLabel(value, marks) {
  const distinct = format => new Set(marks.map(format)).size === marks.length;
  const brief = n => (Math.abs(n) >= 1e4 && Math.abs(n) < 1e15 ? n.toLocaleString('en', { notation: 'compact', maximumSignificantDigits: 3 }) : number(n));
  return distinct(brief) ? brief(value) : String(value);
}

const nearest = (points, x) => points.reduce((best, point) => (Math.abs(point[0] - x) < Math.abs(best[0] - x) ? point : best));

/**
 * Unit is what x counts; zero starts the values' axis there. Returns the element, and draw, which takes lines
 * of {label, points: [[x, y]], style} and perhaps new options. A y that is no number, such as "NaN", breaks its line.
 */
export function lineChart(options) {
  const heading = h('figcaption'), picture = svg('svg', { height, 'aria-hidden': true }), tip = h('.chart-tip', { hidden: true, role: 'status' }), legend = h('.legend');
  const plot = h('.chart-plot', { tabindex: 0, role: 'group', onpointermove, onpointerleave: () => point(null), onblur: () => point(null), onkeydown }, picture, tip);
  const element = h('figure.card.chart', heading, plot, legend);
  const base = svg('g'), cursor = svg('g');
  picture.append(base, cursor);
  let lines = [], scale, at = null;
  const plotted = y => typeof y === 'number' && (!options.log || y > 0);
  const xLabel = x => (options.unit === 'second' ? duration(x).replace(/ 0\w$/, '') : number(x));

  function layOut() {
    const width = plot.clientWidth;
    if (!width || !lines.length) return;
    const all = lines.flatMap(line => line.points), yMarks = valueMarks(all.map(([, y]) => y).filter(plotted), options), [x0, x1] = range(all.map(([x]) => x));
    const labels = yMarks.map(value => markLabel(value, yMarks)), left = 10 + 6.6 * Math.max(4, ...labels.map(label => label.length));
    const lift = options.log ? Math.log10 : y => y, y0 = lift(yMarks[0]), y1 = lift(yMarks.at(-1));
    scale = {
      x: x => left + ((x - x0) / (x1 - x0)) * (width - left - right),
      y: y => height - bottom - ((lift(y) - y0) / (y1 - y0 || 1)) * (height - top - bottom),
      back: pixel => x0 + ((pixel - left) / (width - left - right)) * (x1 - x0),
    };
    const steps = options.unit === 'second' ? [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400] : all.every(([x]) => Number.isInteger(x)) ? [1] : [];
    const xMarks = ticks(x0, x1, Math.max(2, width / 80), steps).filter(x => x >= x0 && x <= x1);
    patch(base,
      yMarks.map((y, i) => [svg('line.rule', { x1: left, x2: width - right, y1: scale.y(y), y2: scale.y(y) }), svg('text.y', { x: left - 8, y: scale.y(y) + 4 }, labels[i])]),
      xMarks.map(x => svg('text.x', { x: scale.x(x), y: height - 4 }, options.unit === 'second' ? xLabel(x) : markLabel(x, xMarks))),
      lines.map(drawLine));
    point(at);
  }

  function drawLine({ points, style }) {
    const broken = points.find(([, y]) => typeof y !== 'number');
    let path = '', breaks = '', joined = false;
    for (const [x, y] of points) {
      const across = scale.x(x).toFixed(1);
      if (plotted(y)) path += `${joined ? 'L' : 'M'}${across} ${scale.y(y).toFixed(1)}${joined ? '' : 'h0'}`;
      else if (typeof y !== 'number') breaks += `M${across} 2v3`;
      joined = plotted(y);
    }
    return [
      svg('path.curve', { d: path, class: points.length === 1 ? 'lone' : null, 'stroke-dasharray': style >= 8 ? '5 4' : null, style: { stroke: seriesColour(style) } }),
      broken && [svg('path.breaks', { d: breaks, style: { stroke: seriesColour(style) } }), svg('text.broken', { x: scale.x(broken[0]) - 5, y: 7 }, broken[1])],
    ];
  }

  function point(x) {
    at = x;
    tip.hidden = x === null || !scale || !lines.length;
    if (tip.hidden) return patch(cursor);
    const [snapped] = nearest(lines.map(line => nearest(line.points, x)), x), across = scale.x(snapped);
    const values = lines.map(line => ({ line, near: nearest(line.points, snapped) }))
      .filter(({ line, near }) => (snapped >= line.points[0][0] && snapped <= line.points.at(-1)[0]) || Math.abs(scale.x(near[0]) - across) < 12);
    patch(cursor, svg('line.cursor', { x1: across, x2: across, y1: top, y2: height - bottom }),
      values.filter(({ near }) => plotted(near[1])).map(({ line, near }) => svg('circle', { cx: scale.x(near[0]), cy: scale.y(near[1]), r: 4, style: { fill: seriesColour(line.style) } })));
    patch(tip, h('.muted', options.unit === 'second' ? `after ${xLabel(snapped)}` : `${options.unit ?? ''} ${xLabel(snapped)}`),
      values.slice(0, 12).map(({ line, near }) => h('.tip-line', swatch(line.style), h('span', line.label), h('strong', number(near[1])))));
    tip.style.left = `${Math.max(0, across > plot.clientWidth / 2 ? across - tip.offsetWidth - 12 : Math.min(across + 12, plot.clientWidth - tip.offsetWidth))}px`;
  }

  function onpointermove(event) {
    if (scale) point(scale.back(event.clientX - plot.getBoundingClientRect().left));
  }

  function onkeydown(event) {
    const xs = [...new Set(lines.flatMap(line => line.points.map(([x]) => x)))].sort((a, b) => a - b);
    const x = { ArrowLeft: xs.findLast(each => each < (at ?? Infinity)) ?? xs[0], ArrowRight: xs.find(each => each > (at ?? -Infinity)) ?? xs.at(-1), Home: xs[0], End: xs.at(-1) }[event.key];
    if (x === undefined) return;
    event.preventDefault();
    point(x);
  }

  function draw(given, changes) {
    options = { ...options, ...changes };
    lines = given.map((line, style) => ({ style, ...line })).filter(line => line.points.length);
    const last = lines.length === 1 && number(lines[0].points.at(-1)[1]);
    plot.setAttribute('aria-label', `Chart of ${options.title}${last ? `, last ${last}` : ''}. The arrow keys read its values.`);
    patch(heading, h('h3', options.title), options.unit && h('span.muted.small', `by ${options.unit === 'second' ? 'time' : options.unit}`), h('span.spacer'), last && h('strong', last));
    patch(legend, lines.length > 1 && lines.map(line => h('span', swatch(line.style), line.label)));
    layOut();
  }

  new ResizeObserver(layOut).observe(plot);
  return { element, draw };
}
