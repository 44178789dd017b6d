// A scale has at(value), from 0 to 1, and ticks of {at, text}.
import { number } from '../../lib/format.js';

export function numeric(values, { log = false, whole = false } = {}) {
  const forth = log && values.every(value => value > 0) ? Math.log10 : value => value;
  const least = Math.min(...values), most = Math.max(...values), span = forth(most) - forth(least);
  const at = value => (span ? (forth(value) - forth(least)) / span : 0.5);
  let marks = [least];
  if (forth === Math.log10 && span >= 1) {
    const every = Math.ceil(span / 5);
    marks = Array.from({ length: 6 }, (_, i) => 10 ** (Math.ceil(forth(least) - 1e-9) + i * every));
  } else if (span) {
    const rough = (most - least) / 5, power = 10 ** Math.floor(Math.log10(rough));
    const step = Math.max(whole ? 1 : 0, [1, 2, 5, 10].find(factor => factor * power >= rough) * power);
    marks = Array.from({ length: 6 }, (_, i) => (Math.ceil(least / step - 1e-9) + i) * step);
  }
  return { at, ticks: marks.filter(value => at(value) <= 1 + 1e-9).map(value => ({ at: at(value), text: number(value) })) };
}

export function categorical(names) {
  const at = name => (names.length > 1 ? Math.max(0, names.indexOf(String(name))) / (names.length - 1) : 0.5), every = Math.ceil(names.length / 10);
  return { at, ticks: names.filter((_, i) => i % every === 0).map(name => ({ at: at(name), text: name })) };
}

/** The objective's. It is logarithmic if the values span three powers of ten, as losses may. */
export const ofValues = values => numeric(values, { log: Math.max(...values) > 1000 * Math.min(...values) });

export function ofParameter({ name, parameterType, feasibleSpace: { min, max, list, distribution } }, trials) {
  if (list) return categorical(parameterType === 'discrete' ? list.map(text => String(Number(text))).sort((a, b) => a - b) : list);
  return numeric([Number(min), Number(max), ...trials.map(trial => trial.parameters[name])].filter(Number.isFinite), { log: distribution?.startsWith('log'), whole: parameterType === 'int' });
}
