// Each trial's value in the order of their making, and the best so far.
import { svg } from '../../lib/dom.js';
import { number } from '../../lib/format.js';
import { numeric, ofValues } from './scales.js';

const height = 280, left = 52, right = 14, top = 14, bottom = 40;

/** Trials all have a value. Handlers gives the attributes that tie a mark to its trial. */
export function progress({ trials, objective, width, handlers }) {
  const across = numeric([1, Math.max(2, trials.at(-1).number)], { whole: true }), up = ofValues(trials.map(trial => trial.value));
  const x = at => left + 8 + at * (width - left - right - 16), y = at => height - bottom - 8 - at * (height - top - bottom - 16);
  const better = objective.type === 'maximize' ? Math.max : Math.min;
  let best, line = '';
  for (const trial of trials.filter(each => each.counts)) {
    best = better(best ?? trial.value, trial.value);
    line += line ? `H${x(across.at(trial.number))}V${y(up.at(best))}` : `M${x(across.at(trial.number))} ${y(up.at(best))}`;
  }
  return svg('svg.trials-chart', { width, height, role: 'img', 'aria-label': `${objective.objectiveMetricName} by trial. The best so far is ${number(best)}.` },
    svg('g.rules',
      up.ticks.map(tick => [svg('line', { x1: left, x2: width - right, y1: y(tick.at), y2: y(tick.at) }), svg('text.end', { x: left - 8, y: y(tick.at) + 4 }, tick.text)]),
      across.ticks.map(tick => svg('text.middle', { x: x(tick.at), y: height - bottom + 16 }, tick.text)),
      svg('text.middle', { x: x(0.5), y: height - 4 }, 'Trial')),
    line && svg('path.best-so-far', { d: `${line}H${x(1)}` }),
    svg('g.marks', trials.map(trial => svg('circle.trial', { cx: x(across.at(trial.number)), cy: y(up.at(trial.value)), r: trials.length > 200 ? 2.5 : 4.5, ...handlers(trial) },
      svg('title', `${trial.trial}: ${number(trial.value)}, ${trial.state}`)))));
}
