import { findings } from '../lib/components.js';
import { h, patch } from '../lib/dom.js';
import { count, sentence } from '../lib/format.js';
import { icon } from '../lib/icons.js';
import { ask, hasSettled } from './subject.js';

/** Returns an element that keeps showing what trainyard why would say. Found gets the findings each time. */
export function findingsOf(view, subject, found = () => {}) {
  const element = h('.stack.why', { id: 'findings' });
  let state, askedAt = 0;
  view.poll(async () => {
    const job = await ask(view, subject), settled = hasSettled(job), now = `${job.summary.state} ${job.summary.attempt} ${job.summary.reason} ${settled}`;
    // Findings read logs, so they are asked for when something has changed, and otherwise seldom.
    if (now === state && (settled || Date.now() - askedAt < 10000)) return;
    const answer = await ask(view, subject, '/findings');
    [state, askedAt] = [now, Date.now()];
    const list = answer.findings.map(finding => (finding.step && finding.step !== subject.step ? { ...finding, id: `${finding.id} · ${finding.step}` } : finding));
    patch(element,
      list.length ? findings(list) : h('p.row.muted.all-clear', job.summary.state !== 'Failed' && icon('check'), 'No findings.'),
      answer.unknown.length > 0 && h('details.small', h('summary', `${count(answer.unknown.length, 'question')} could not be answered`),
        h('ul.unknown', answer.unknown.map(({ ids, reason }) => h('li', h('code', ids.join(', ')), ' ', sentence(reason))))));
    found(list);
  }, 3000);
  return element;
}
