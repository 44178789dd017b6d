// Words numbers and times.
import { session } from './api.js';
import { h } from './dom.js';

/** A span of seconds, in its two largest units. */
export function duration(seconds) {
  const s = Math.max(0, Math.round(seconds));
  if (s < 60) return `${s}s`;
  if (s < 3600) return `${Math.floor(s / 60)}m ${s % 60}s`;
  if (s < 86400) return `${Math.floor(s / 3600)}h ${Math.floor((s % 3600) / 60)}m`;
  return `${Math.floor(s / 86400)}d ${Math.floor((s % 86400) / 3600)}h`;
}

/** How long something has run, from its startedAt, finishedAt and state. */
export function elapsed({ startedAt, finishedAt, state }) {
  if (!startedAt || state === 'Suspended') return '–';
  return duration(((finishedAt ? Date.parse(finishedAt) : Date.now()) - Date.parse(startedAt)) / 1000);
}

/** An element that says how long ago a time was, and when on hover. */
export function ago(time) {
  if (!time) return '–';
  const date = new Date(time), seconds = (Date.now() - date) / 1000;
  return h('time', { datetime: date.toISOString(), title: date.toLocaleString() }, seconds < 60 ? 'just now' : `${duration(seconds).split(' ')[0]} ago`);
}

/** A time of day, with its date unless that is today. */
export function moment(time) {
  const date = new Date(time);
  return date.toDateString() === new Date().toDateString() ? date.toLocaleTimeString() : date.toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'short' });
}

export function bytes(size) {
  const power = Math.min(Math.floor(Math.log2(Math.max(Math.abs(size), 1)) / 10), 5), value = size / 1024 ** power;
  return `${power && value < 10 ? value.toFixed(1) : Math.round(value)} ${['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'][power]}`;
}

/** A measured value, to four digits. One that JSON could not hold, such as NaN, comes as text. */
export function number(value) {
  if (typeof value !== 'number') return value ?? '–';
  const size = Math.abs(value);
  if (size && (size < 1e-4 || size >= 1e9)) return value.toExponential(2).replace(/\.?0+e/, 'e');
  return size >= 1e4 ? Math.round(value).toLocaleString('en') : String(Number(value.toPrecision(4)));
}

export const count = (n, one, many = `${one}s`) => `${n.toLocaleString('en')} ${n === 1 ? one : many}`;

/** Starts a message of the server's with a capital. */
export const sentence = text => text.replace(/^[a-z]+ /, word => word[0].toUpperCase() + word.slice(1));

export const shellJoin = words => words.map(word => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(' ');

/** A command line for the same target, such as commandLine('run train.py', namespace). */
export const commandLine = (words, namespace) =>
  ['trainyard', words, namespace && namespace !== session.usualNamespace && `-n ${shellJoin([namespace])}`, session.flags].filter(Boolean).join(' ');
