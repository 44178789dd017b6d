import { path, post, send } from '../../lib/api.js';
import { badge, button, card, empty, facts, note, pageHeader, table } from '../../lib/components.js';
import { confirm } from '../../lib/dialogs.js';
import { h } from '../../lib/dom.js';
import { ago, duration, sentence } from '../../lib/format.js';
import { href, navigate, runHref } from '../../lib/router.js';
import { live } from '../../parts/live.js';
import { omitted, pipelineHref, runsTable, scheduleHref, values } from './shared.js';

const routeOf = ({ namespace, name }) => path`/schedules/${namespace}/${name}`;
const when = ({ spec }) => (spec.cron ? [h('code', spec.cron), ` ${spec.timeZone ?? 'UTC'}`] : `Every ${duration(spec.intervalSeconds).replace(/ 0\w$/, '')}`);
const stateOf = ({ spec, status }) => (spec.suspend ? badge('Paused') : !status?.nextAt && spec.endAt ? badge('Ended') : badge('Active', 'good'));

function next({ spec, status }) {
  if (spec.suspend || !status?.nextAt) return '–';
  const at = new Date(status.nextAt), seconds = (at - Date.now()) / 1000;
  return h('time', { datetime: status.nextAt, title: at.toLocaleString() }, seconds > 0 ? `in ${duration(seconds)}` : 'due');
}

function toggle(schedule, refresh, kind) {
  const [verb, icon] = schedule.spec.suspend ? ['Resume', 'play'] : ['Pause', 'stop'];
  return button(verb, () => post(`${routeOf(schedule)}/${verb.toLowerCase()}`).then(() => void refresh()), { icon, kind, 'aria-label': `${verb} ${schedule.title}` });
}

export const schedulesTable = (listing, refresh, extra = []) => [table({
  label: 'Schedules', id: 'schedules', rows: listing.rows, key: scheduleHref, columns: [
    { title: 'Schedule', class: 'wide', cell: row => h('a', { href: scheduleHref(row) }, row.title) }, ...extra,
    { title: 'State', cell: stateOf }, { title: 'When', class: 'optional', cell: when }, { title: 'Next', class: 'optional', cell: next },
    { title: 'Runs', class: 'number optional', cell: row => row.status?.runs ?? 0 },
    { title: 'Last run', class: 'optional', cell: ({ namespace, status }) => (status?.lastRun ? h('a', { href: runHref({ kind: 'PipelineRun', namespace, name: status.lastRun }) }, ago(status.lastAt)) : '–') },
    { title: h('span.unseen', 'Actions'), class: 'tight', cell: row => toggle(row, refresh, 'quiet') },
  ],
}), omitted(listing)];

async function remove(schedule) {
  const work = () => send('DELETE', routeOf(schedule));
  if (await confirm({ title: `Delete ${schedule.title}?`, text: 'It makes no more runs. Those that it has made stay.', submit: 'Delete', work })) navigate('/pipelines', { tab: 'schedules' });
}

export function showSchedule(view) {
  const { namespace, name } = view.params, moment = time => time && new Date(time).toLocaleString();
  view.title(name);
  view.root.append(
    live(view, routeOf(view.params), {}, (schedule, refresh) => [
      pageHeader({
        title: schedule.title, crumbs: [['Pipelines', href('/pipelines')], ['Schedules', href('/pipelines', { tab: 'schedules' })], [namespace]], beside: stateOf(schedule), subtitle: schedule.description,
        actions: [toggle(schedule, refresh), button('Delete', () => remove(schedule), { kind: 'danger', icon: 'trash', id: 'delete' })],
      }),
      schedule.status?.message && note('waiting', h('p', sentence(schedule.status.message))),
      card({}, h('.stack', facts([
        ['When', when(schedule)], ['Next', next(schedule)], ['Runs made', schedule.status?.runs ?? 0], ['At once', schedule.spec.maxConcurrency ?? 1],
        ['Missed times', schedule.spec.catchUp ? 'Each gets a run' : 'The latest gets a run'], ['Finished runs kept', schedule.spec.keep ?? 'All'],
        ['From', moment(schedule.spec.startAt)], ['Until', moment(schedule.spec.endAt)],
        ['Pipeline', schedule.pipeline && h('a', { href: pipelineHref({ namespace, name: schedule.pipeline }, { version: schedule.version }) }, schedule.version ? 'A fixed version' : 'Its newest version')],
      ]), values('Parameters', schedule.parameters))),
    ]),
    live(view, '/pipeline-runs', { namespace, schedule: name }, listing => (listing.total ? card({ title: 'Runs' }, runsTable(listing))
      : empty({ title: 'No runs yet', text: 'Each appears here when it is due.' })), 3000));
}
