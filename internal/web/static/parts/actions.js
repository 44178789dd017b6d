import { post, send, withQuery } from '../lib/api.js';
import { button } from '../lib/components.js';
import { confirm, toast } from '../lib/dialogs.js';
import { navigate, runHref } from '../lib/router.js';
import { routeOf } from './subject.js';

/** The buttons that change a run of any kind. Refresh is called after a change. */
export function runActions(summary, refresh = () => {}) {
  const { name, kind, state } = summary, route = rest => withQuery(routeOf(summary, rest), { kind });
  const ended = ['Succeeded', 'Failed', 'Deleted'].includes(state);
  const survivors = ended && summary.replicas?.some(replica => replica.state === 'Running');
  const tell = (text, { warnings }) => toast(text, warnings);
  const change = (rest, text) => async () => {
    tell(text, await post(route(rest)));
    refresh();
  };
  // Each of these may take a while, and must not pull somebody away from another page.
  const leadOn = (from, to) => location.hash.split('?')[0] === from.split('?')[0] && navigate(to);
  async function again() {
    const from = location.hash, made = await post(route('/again'));
    tell(`Started ${made.name}.`, made);
    leadOn(from, runHref(made));
  }
  const remove = () => confirm({
    title: `Delete ${name}?`, submit: 'Delete',
    text: 'Its pods, logs, outputs and checkpoints go too, and cannot be brought back. Saved models and volumes stay.',
    async work() {
      const from = location.hash;
      tell(`Deleted ${name}.`, await send('DELETE', route()));
      leadOn(from, { PipelineRun: '/pipelines', Experiment: '/tuning' }[kind] ?? '/runs');
    },
  });
  return [
    ((!ended && state !== 'Suspended') || survivors) && button('Stop', change('/stop', `Stopped ${name}.`), { id: 'stop', icon: 'stop' }),
    (state === 'Suspended' || (state === 'Failed' && kind === 'PipelineRun')) && button('Resume', change('/resume', `Resumed ${name}.`), { id: 'resume', icon: 'play', kind: 'primary' }),
    state !== 'Deleted' && button('Run again', again, { id: 'again', icon: 'again' }),
    button('Delete', remove, { id: 'delete', icon: 'trash', kind: 'danger' }),
  ].filter(Boolean);
}
