// Parallel coordinates: an axis for each parameter and the objective, and a line for each trial.
import { svg } from '../../lib/dom.js';
import { number } from '../../lib/format.js';
import { ofParameter, ofValues } from './scales.js';

const height = 280, side = 48, top = 34, bottom = 14, leastGap = 54;
// Only so many of the best are drawn.
const mostLines = 500;
const y = at => height - bottom - at * (height - top - bottom);
const cut = (text, letters) => (text.length > letters ? `${text.slice(0, letters - 1)}…` : text);

/** Each has a name, a scale, and where(trial), from 0 to 1. */
export function axesOf({ parameters, objective }, trials) {
  const axis = (name, scale, read) => ({ name, scale, where: trial => scale.at(read(trial)) });
  return [
    ...(parameters ?? []).map(parameter => axis(parameter.name, ofParameter(parameter, trials), trial => trial.parameters[parameter.name])),
    axis(objective.objectiveMetricName, ofValues(trials.map(trial => trial.value)), trial => trial.value),
  ];
}

/** Dragging along an axis calls narrow with its number and a range. A click calls it without one. */
function dragger(i, narrow) {
  return ({ currentTarget: strip, pointerId, clientY: start }) => {
    const at = clientY => (height - bottom - (clientY - strip.ownerSVGElement.getBoundingClientRect().top)) / (height - top - bottom);
    strip.setPointerCapture(pointerId);
    strip.onpointermove = ({ clientY }) => narrow(i, Math.abs(clientY - start) < 4 ? null : [at(start), at(clientY)].map(end => Math.min(1, Math.max(0, end))).sort((a, b) => a - b));
    strip.onlostpointercapture = () => { strip.onpointermove = null; };
    narrow(i, null);
  };
}

export function parallel({ trials, axes, ranges, narrow, width: room, handlers }) {
  const width = Math.max(room, 2 * side + (axes.length - 1) * leastGap), gap = (width - 2 * side) / Math.max(1, axes.length - 1), x = i => side + i * gap;
  const drawn = trials.toSorted((a, b) => a.rank - b.rank).slice(0, mostLines).reverse();
  return svg('svg.trials-chart', { width, height, role: 'img', 'aria-label': `Parallel coordinates of ${axes.map(axis => axis.name).join(', ')}. The leaderboard has the same values.` },
    svg('g.marks', drawn.map((trial, i) => svg('path.trial', {
      d: axes.map((axis, j) => `${j ? 'L' : 'M'}${x(j)} ${y(axis.where(trial) || 0)}`).join(''), style: { '--merit': `${Math.round(100 * ((i + 1) / drawn.length) ** 2)}%` }, ...handlers(trial),
    }, svg('title', `${trial.trial}: ${number(trial.value)}`)))),
    axes.map((axis, i) => svg('g.axis', { key: i, transform: `translate(${x(i)} 0)` },
      svg('text.middle.title', { y: 14 }, cut(axis.name, Math.min(15, Math.floor(gap / 7.5))), svg('title', axis.name)),
      svg('line', { y1: top, y2: height - bottom }),
      axis.scale.ticks.map(tick => svg('text', { class: i < axes.length - 1 && 'end', x: i < axes.length - 1 ? -7 : 7, y: y(tick.at) + 4 }, cut(tick.text, 8))),
      ranges.has(i) && svg('rect.range', { x: -6, width: 12, rx: 3, y: y(ranges.get(i)[1]), height: y(ranges.get(i)[0]) - y(ranges.get(i)[1]) }),
      svg('rect.strip', { x: -12, width: 24, y: top - 8, height: height - top - bottom + 16, onpointerdown: dragger(i, narrow) }))));
}
