// A window on a log of any length. It holds a few pages, and fetches more as it is scrolled.
import { h, patch } from '../lib/dom.js';
import { sentence } from '../lib/format.js';
import { atEnd, drawLine, selecting } from './log-lines.js';

const mostLines = 3000;
/** How often a container that has ended is asked again, while its last lines are not stored. */
const patience = 20;

/** Opens at a place, or else at the end. Log returns the log as it was last listed. */
export function showPages(view, log, { at, wanted }) {
  const stored = h('div'), fresh = h('div'), status = h('p.muted.small', { id: 'log-status' });
  const box = h('.log', { id: 'log', role: 'log', 'aria-live': 'off', 'aria-label': 'Log', tabindex: 0, onscroll }, stored, fresh);
  view.root.append(h('.log-frame', box, status));
  const read = query => view.get(log().route, { pod: log().podName, ...query });
  let pages = [], start, end, earlier = false, later = false, following = !at, waited = 0, ended = false;

  const wantsEarlier = () => earlier && box.scrollTop < 600;
  const wantsLater = () => later && box.scrollHeight - box.scrollTop - box.clientHeight < 600;
  const wantsMore = () => wantsEarlier() || wantsLater();
  const held = () => pages.reduce((sum, page) => sum + page.count, 0);

  // Only scrolling up stops the following: lines that wrap anew move the end too.
  let lastTop = 0;
  function onscroll() {
    following = !later && (atEnd(box) || (following && box.scrollTop >= lastTop));
    lastTop = box.scrollTop;
    if (wantsMore()) refresh();
  }
  const pin = new ResizeObserver(() => { if (following) box.scrollTop = box.scrollHeight; });
  for (const element of [box, stored, fresh]) pin.observe(element);
  view.signal.addEventListener('abort', () => pin.disconnect());

  /** Changes what is above the reader without moving their lines. */
  function steadily(change) {
    const { scrollHeight, scrollTop } = box;
    change();
    box.scrollTop = scrollTop + box.scrollHeight - scrollHeight;
  }

  function pageOf({ lines, start, end }) {
    return { start, end, count: lines.length, element: h('div', lines.map(line => drawLine(line, wanted, { class: line.place === at && at !== '0.0' && 'sought' }))) };
  }

  function append(answer) {
    end = answer.end;
    if (!answer.lines.length) return;
    pages.push(pageOf(answer));
    stored.append(pages.at(-1).element);
    while (held() > mostLines) {
      steadily(() => pages.shift().element.remove());
      [start, earlier] = [pages[0].start, true];
    }
  }

  function prepend(answer) {
    [start, earlier] = [answer.start, answer.more];
    if (!answer.lines.length) return;
    pages.unshift(pageOf(answer));
    steadily(() => stored.prepend(pages[0].element));
    while (held() > mostLines) {
      pages.pop().element.remove();
      [end, later] = [pages.at(-1).end, true];
      patch(fresh);
    }
  }

  async function openEnd() {
    const answer = await read({});
    pages = [];
    stored.replaceChildren();
    append(answer);
    [start, earlier, later] = [answer.start, answer.more, false];
    box.scrollTop = box.scrollHeight;
  }

  async function openAt() {
    const [before, from] = await Promise.all([read({ before: at }), read({ from: at })]);
    prepend(before);
    append(from);
    later = from.more;
    const sought = stored.querySelector('.sought');
    box.scrollTop = sought ? sought.offsetTop - box.clientHeight / 3 : 0;
  }

  async function readOn() {
    const answer = await read({ from: end });
    if (following && answer.more) {
      // A log that grows faster than it can be read is followed by leaps.
      await openEnd();
      patch(fresh);
    } else if (later || following || held() + answer.lines.length <= mostLines) {
      append(answer);
      later = answer.more;
      patch(fresh, (answer.fresh ?? []).map(line => drawLine(line, wanted)));
    } else {
      later = true;
      patch(fresh);
    }
    if (following) box.scrollTop = box.scrollHeight;
    else following = !later && box.scrollHeight <= box.clientHeight;
    ended = !answer.more && !answer.grows && !later && (!answer.fresh || ++waited > patience);
    const blank = !pages.length && !answer.fresh;
    patch(status, answer.warning ? sentence(answer.warning) : answer.more || later ? 'Scroll for more.' : answer.grows ? [h('span.live'), blank ? 'Waiting for its first line.' : 'Live'] : blank ? 'It printed nothing.' : 'The log has ended.');
  }

  const refresh = view.poll(async () => {
    if (end === undefined) await (at ? openAt() : openEnd());
    if (wantsEarlier()) prepend(await read({ before: start }));
    if (later ? wantsLater() : !ended && !selecting(box)) await readOn();
    if (later) patch(status, 'Scroll for more, or go to the end.');
  }, 1000);
}
