// Runs of every kind.
import { badge, button, empty, loading, note, pageHeader, table, toneOf } from '../lib/components.js';
import { h, patch } from '../lib/dom.js';
import { ago, commandLine, count, elapsed } from '../lib/format.js';
import { searchBox, select } from '../lib/forms.js';
import { icon } from '../lib/icons.js';
import { href, namespace, navigate, runHref } from '../lib/router.js';
import { keyOf, mostCompared } from './compare.js';

const pageSize = 50;
const states = ['Running', 'Starting', 'Queued', 'Restarting', 'Suspended', 'Succeeded', 'Failed'];

function progress({ stepCounts: steps, trialCounts: trials, running, pods, attempt }) {
  const counts = steps ?? trials;
  if (!counts) return [pods > 0 && `${running}/${pods} running`, attempt > 0 && `attempt ${attempt}`].filter(Boolean).join(' · ');
  const { active = 0, succeeded = 0, failed = 0, skipped = 0, stopped = 0 } = counts, done = succeeded + skipped + stopped;
  return `${done}/${done + active + failed} ${steps ? 'steps' : 'trials'}`;
}

function render(view) {
  const query = name => view.query.get(name) ?? '', chosen = new Set(view.query.getAll('run'));
  const actions = h('.row'), kinds = h('.row'), chips = h('.row.chips', { role: 'group', 'aria-label': 'State' }), list = h('.stack', loading());
  const filter = changes => {
    view.setQuery({ page: '', ...changes });
    refresh();
  };
  const toolbar = h('.row', { hidden: true }, searchBox({ label: 'Search runs', id: 'search', value: query('q'), changed: q => filter({ q }) }), kinds, h('.spacer'), chips);
  view.root.append(pageHeader({ title: 'Runs', actions }), toolbar, list);
  const page = () => Math.min(Math.max(parseInt(query('page'), 10) || 1, 1), 1e6);
  let answer;

  function choose(change) {
    change();
    view.setQuery({ run: [...chosen] });
    draw();
  }

  const checkbox = run => run.kind !== 'Experiment' && h('input', {
    type: 'checkbox', 'aria-label': `Select ${run.name}`, checked: chosen.has(keyOf(run)), disabled: chosen.size >= mostCompared && !chosen.has(keyOf(run)),
    onchange: () => choose(() => chosen.delete(keyOf(run)) || chosen.add(keyOf(run))),
  });

  const columns = () => [
    { title: h('span.unseen', 'Select'), class: 'tight', cell: checkbox },
    { title: 'Name', class: 'wide', cell: run => [h('a', { href: runHref(run) }, run.name), h('.muted.small', [run.kind, run.experiment ? `trial of ${run.experiment}` : run.title ?? run.script].filter(Boolean).join(' · '))] },
    !namespace() && answer.runs.some(run => run.namespace !== 'default') && { title: 'Namespace', class: 'optional', cell: run => h('span.muted', run.namespace) },
    { title: 'State', cell: run => badge(run.state) },
    { title: 'Details', class: 'optional details', cell: run => h('.muted.small', { title: run.message }, [progress(run), run.state !== 'Succeeded' && (run.message || run.reason)].filter(Boolean).join(' · ')) },
    { title: 'Duration', class: 'number optional', cell: elapsed },
    { title: 'Created', class: 'number', cell: run => h('span.muted', ago(run.createdAt)) },
  ].filter(Boolean);

  function footer({ total, runs, hiddenTrials }) {
    const first = (page() - 1) * pageSize, turn = to => () => {
      filter({ page: to > 1 ? to : '' });
      scrollTo(0, 0);
    };
    return h('.row.muted.small',
      h('span', { id: 'run-count' }, total > pageSize ? `${(first + 1).toLocaleString('en')}–${(first + runs.length).toLocaleString('en')} of ${count(total, 'run')}` : count(total, 'run')),
      (hiddenTrials > 0 || query('trials')) && button(query('trials') ? 'Hide ended trials' : `Show ${count(hiddenTrials, 'ended trial')}`, () => filter({ trials: query('trials') ? '' : 1 }), { kind: 'quiet', id: 'trials' }),
      h('.spacer'),
      total > pageSize && [button('Newer', turn(page() - 1), { id: 'newer', disabled: page() === 1 }), button('Older', turn(page() + 1), { id: 'older', disabled: first + pageSize >= total })]);
  }

  function draw() {
    const chip = (state, label, n) => h('button.chip', { type: 'button', key: state, id: `state-${label}`, 'aria-pressed': query('state') === state, onclick: () => filter({ state }) },
      state && h('span.swatch', { class: `tone-${toneOf(state)}` }), label, h('span.muted', n.toLocaleString('en')));
    toolbar.hidden = !answer.all;
    patch(actions, chosen.size > 0 && button('Clear', () => choose(() => chosen.clear()), { kind: 'quiet', id: 'clear' }),
      answer.all > 1 && button(chosen.size ? `Compare ${chosen.size}` : 'Compare', () => navigate('/compare', { run: [...chosen] }), { id: 'compare', disabled: chosen.size < 2, kind: chosen.size > 1 && 'primary' }),
      h('a.button', { href: href('/submit') }, icon('plus'), 'Submit'));
    patch(kinds, select([['', 'All kinds'], ...new Set([...answer.kinds, query('kind')].filter(Boolean))], { id: 'kind', 'aria-label': 'Kind', value: query('kind'), onchange: event => filter({ kind: event.target.value }) }));
    patch(chips, chip('', 'All', Object.values(answer.states).reduce((a, b) => a + b, 0)),
      states.filter(state => answer.states[state] || state === query('state')).map(state => chip(state, state, answer.states[state] ?? 0)));
    patch(list,
      !answer.all ? empty({ title: namespace() ? `No runs in ${namespace()} yet` : 'No runs yet', text: 'Start a script, a manifest or a pipeline, and it appears here.', command: commandLine('run train.py', namespace()) })
        : answer.runs.length ? table({ label: 'Runs', id: 'runs', columns: columns(), rows: answer.runs, key: keyOf })
          : empty({ title: 'No run matches', action: button('Clear the filters', () => navigate('/runs')) }),
      answer.all > 0 && footer(answer),
      answer.deniedKinds && note('neutral', `You may not list these kinds, so they are left out: ${answer.deniedKinds.join(', ')}.`));
  }

  const refresh = view.poll(async () => {
    try {
      answer = await view.get('/runs', { namespace: namespace(), q: query('q'), kind: query('kind'), state: query('state'), trials: query('trials'), offset: (page() - 1) * pageSize, limit: pageSize });
    } catch (error) {
      if (error.status === 403 || !answer) patch(list);
      throw error;
    }
    if (!answer.runs.length && page() > 1) filter({});
    else draw();
  }, 1000);
}

export const routes = [{ path: '/runs', title: 'Runs', render }];
