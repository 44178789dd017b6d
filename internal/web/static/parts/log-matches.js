// The lines of a whole log that hold a text. The server searches, from the end backwards.
import { button } from '../lib/components.js';
import { h, patch } from '../lib/dom.js';
import { count, sentence } from '../lib/format.js';
import { atEnd, drawLine, selecting } from './log-lines.js';

const atOnce = 200, mostHeld = 2000;

/** Open shows a match among its neighbours. */
export function showMatches(view, log, { wanted, open }) {
  const list = h('div'), status = h('p.row.muted.small', { id: 'log-status', role: 'status' }, 'Searching…');
  const box = h('.log', { id: 'log', role: 'group', 'aria-label': 'Matching lines', tabindex: 0 }, list);
  view.root.append(h('.log-frame', box, status));
  const search = query => view.get(`${log().route}/search`, { q: wanted, pod: log().podName, ...query });
  let lines = [], fresh = [], next = null, end, left = 1, enough = atOnce, warning, live = true, leftEnd = false;

  function draw(above) {
    const following = atEnd(box), { scrollHeight, scrollTop } = box, searching = next && lines.length < enough;
    patch(list, lines.map(line => drawLine(line, wanted, { key: line.place, type: 'button', title: 'Show it in the log', onclick: () => getSelection().isCollapsed && open(line.place) }, 'button')),
      fresh.map(line => drawLine({ ...line, gap: false }, wanted)));
    box.scrollTop = following ? box.scrollHeight : above ? scrollTop + box.scrollHeight - scrollHeight : scrollTop;
    const found = count(lines.length + fresh.length, 'matching line');
    patch(status, searching ? `${found} so far. Searching, ${Math.round(100 - 100 * left)}% done…` : next || leftEnd ? `${found} shown.` : `${found} in all that is kept of the log.`,
      next && !searching && button('Search earlier', () => { enough = lines.length + atOnce; refresh(); }, { id: 'search-earlier' }), warning && sentence(warning));
  }

  const refresh = view.poll(async () => {
    if (live && !selecting(box)) {
      const answer = await search({ from: end }), anew = end === undefined || answer.next;
      lines = anew ? answer.lines : [...lines, ...answer.lines];
      if (anew) ({ next, left } = answer);
      if (lines.length > mostHeld) {
        lines = lines.slice(-mostHeld);
        next = lines[0].place;
      }
      ({ end, warning, fresh = [] } = answer);
      live = answer.grows || (fresh.length > 0 && !warning);
      draw();
    }
    while (next && lines.length < enough) {
      const answer = await search({ before: next });
      ({ next, left } = answer);
      lines = [...answer.lines, ...lines];
      if (lines.length > mostHeld) [enough, lines, fresh, live, leftEnd] = [enough - lines.length + mostHeld, lines.slice(0, mostHeld), [], false, true];
      draw(true);
    }
  });
}
