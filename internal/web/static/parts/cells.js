// Shows a notebook's cells. Of their outputs it takes pictures and plain text, and never HTML or script.
import { h } from '../lib/dom.js';

const mostCells = 500, mostOutputs = 50, longestText = 20000;
const terminalColours = new RegExp(`${String.fromCharCode(27)}\\[[0-9;]*m`, 'g');

function textOf(lines, separator = '') {
  const text = [lines ?? ''].flat().join(separator).replace(terminalColours, '');
  return text.length > longestText ? `${text.slice(0, longestText / 2)}\n…\n${text.slice(-longestText / 2)}` : text;
}

function output({ data = {}, text, traceback }) {
  const type = ['image/png', 'image/jpeg'].find(each => data[each]);
  if (type) return h('img', { src: `data:${type};base64,${[data[type]].flat().join('')}`, alt: textOf(data['text/plain']) });
  return h('pre.printed', { tabindex: 0, class: traceback && 'failed' }, traceback ? textOf(traceback, '\n') : textOf(text ?? data['text/plain']));
}

function cell({ cell_type: type, source, outputs = [] }) {
  return type === 'code' ? [h('pre', { tabindex: 0 }, textOf(source)), outputs.slice(-mostOutputs).map(output)] : h('p.prose', textOf(source));
}

/** Returns nothing for a text that is no notebook. */
export function cellsOf(text) {
  try {
    const { cells } = JSON.parse(text);
    return [cells.slice(0, mostCells).map(cell), h('p.muted.small', 'This is a plain view. Download it to see all of it in Jupyter.')];
  } catch {
    return null;
  }
}
