// Draws the lines of a log.
import { h } from '../lib/dom.js';

const clock = new Intl.DateTimeFormat(undefined, { hour: '2-digit', minute: '2-digit', second: '2-digit', hourCycle: 'h23' });

function marked(text, wanted) {
  if (!wanted) return text;
  const pattern = new RegExp(`(${wanted.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')})`, 'i');
  return text.split(pattern, 201).map((piece, i) => (i % 2 ? h('mark', piece) : piece));
}

/** The time is an attribute, so that it is not copied with the text. */
export function drawLine(line, wanted, attributes, tag = 'div') {
  const pieces = marked(line.text, wanted);
  if (Array.isArray(pieces)) pieces.push(line.text.slice(pieces.reduce((length, piece) => length + (piece.textContent ?? piece).length, 0)));
  return [
    line.gap && h('.log-gap', line.place ? 'The middle of this log was dropped: the store keeps its beginning and its end.' : 'Lines before these may be missing until they are stored.'),
    h(`${tag}.log-line`, { 'data-time': line.at ? clock.format(line.at) : '', 'data-place': line.place, ...attributes }, h('span', pieces)),
  ];
}

export const atEnd = box => box.scrollHeight - box.scrollTop - box.clientHeight < 24;

/** New lines wait while some are selected. */
export const selecting = box => !getSelection().isCollapsed && box.contains(getSelection().anchorNode);
