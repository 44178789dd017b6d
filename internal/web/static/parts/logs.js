import { download } from '../lib/api.js';
import { button, empty, loading } from '../lib/components.js';
import { h, patch } from '../lib/dom.js';
import { searchBox, select } from '../lib/forms.js';
import { showMatches } from './log-matches.js';
import { showPages } from './log-pages.js';
import { ask } from './subject.js';

const idOf = log => `${log.pod.slice(0, 8)}-${log.container}`;

function labelsOf(logs) {
  const retried = logs.some(log => log.attempt > 0);
  const labels = logs.map(log => [[log.step, log.replica].filter(Boolean).join('/'), !log.main && log.container, retried && `attempt ${log.attempt}`].filter(Boolean).join(' · '));
  const uses = Map.groupBy(labels, label => label);
  return labels.map((label, i) => (uses.get(label).length > 1 ? `${label} · ${new Date(logs[i].podCreated * 1000).toLocaleTimeString()}` : label));
}

/** A button for how logs look, which this browser remembers. */
function preference(label, name, target) {
  const key = `trainyard.log-${name}`, isOn = () => localStorage.getItem(key) !== 'off';
  const apply = () => {
    target.classList.toggle(`log-${name}`, isOn());
    element.setAttribute('aria-pressed', isOn());
  };
  const element = button(label, () => { localStorage.setItem(key, isOn() ? 'off' : 'on'); apply(); }, { id: `log-${name}` });
  apply();
  return element;
}

export function showLogs(view, subject) {
  const picker = h('.row'), back = h('.row'), pane = h('div'), drawPane = view.outlet(pane);
  let logs = [], chosen, shown;
  const go = (changes, push) => {
    view.setQuery({ at: '', ...changes }, { push });
    shown = null;
    draw();
  };
  const search = searchBox({ label: 'Search the log', id: 'log-search', value: view.query.get('find'), changed: find => go({ find }) });
  const leap = at => () => {
    search.querySelector('input').value = '';
    go(at ? { find: '', at, log: idOf(chosen) } : { find: '' });
  };
  const toolbar = h('.row', { hidden: true }, picker, search, back, h('.spacer'),
    h('.row', button('Start', leap('0.0'), { id: 'log-start' }), button('End', leap(), { id: 'log-end' }), preference('Times', 'times', pane), preference('Wrap', 'wrap', pane),
      button('', () => download(chosen.route, { pod: chosen.podName }), { icon: 'download', id: 'log-download', 'aria-label': 'Download the log', title: 'Download the log' })));
  const notes = h('.stack', loading());
  view.root.append(toolbar, notes, pane);

  function draw() {
    // Unless one was chosen, the viewer moves on to each new attempt.
    const named = logs.find(log => idOf(log) === view.query.get('log'));
    chosen = named ?? logs[0];
    toolbar.hidden = pane.hidden = !chosen;
    if (!chosen) return;
    const labels = labelsOf(logs), wanted = view.query.get('find'), at = named && view.query.get('at');
    patch(picker, select(logs.map((log, i) => [idOf(log), labels[i]]), { id: 'log-choice', 'aria-label': 'Replica and attempt', value: idOf(chosen), onchange: event => go({ log: event.target.value }) }));
    if (shown === chosen.route) return;
    shown = chosen.route;
    patch(back, wanted && at && button('All matches', () => go({}), { id: 'log-matches' }));
    const open = place => go({ at: place, log: idOf(chosen) }, true);
    drawPane(part => (wanted && !at ? showMatches : showPages)(part, () => chosen, { wanted, at, open }));
  }

  view.poll(async () => {
    const answer = await ask(view, subject, '/logs');
    logs = answer.logs;
    patch(notes, !logs.length && empty(answer.ended
      ? { title: 'No logs', text: 'It printed nothing, its pods never started, or its result came from the cache.' }
      : { title: 'No logs yet', text: 'They appear here as soon as a container starts.' }));
    draw();
  });
}
