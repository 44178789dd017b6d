// One job.
import { session } from '../lib/api.js';
import { badge, card, command, facts, note, pageHeader, table, tabs, toneOf } from '../lib/components.js';
import { h, patch } from '../lib/dom.js';
import { ago, duration, elapsed, moment, sentence, shellJoin } from '../lib/format.js';
import { href, redirect, runHref } from '../lib/router.js';
import { runActions } from '../parts/actions.js';
import { showLogs } from '../parts/logs.js';
import { showManifest } from '../parts/manifest.js';
import { showMetrics } from '../parts/metrics.js';
import { showOutputs } from '../parts/outputs.js';
import { ask, hasSettled } from '../parts/subject.js';
import { findingsOf } from '../parts/why.js';

function replicas({ summary, pods }) {
  const rows = summary.replicas, any = key => rows.some(replica => replica[key]);
  if (!rows.length) return card({ title: 'Replicas' }, h('p.muted', summary.startedAt || summary.state === 'Deleted' ? 'It has no pods now.' : 'It has no pods yet.'));
  return card({ title: 'Replicas', actions: pods > rows.length && h('span.muted.small', `The first ${rows.length} of ${pods}`) }, table({
    label: 'Replicas', id: 'replicas', rows, key: replica => replica.pod,
    columns: [
      { title: 'Replica', cell: replica => h('strong', replica.name) },
      { title: 'State', cell: replica => badge(replica.state) },
      { title: 'Node', class: 'optional', cell: replica => replica.node || '–' },
      { title: 'Pod', class: 'optional', cell: replica => h('code.muted', replica.pod) },
      { title: 'Restarts', class: any('message') ? 'number optional' : 'number', cell: replica => replica.restarts },
      any('message') && { title: 'Message', class: 'wide', cell: replica => h('span.small', replica.message) },
    ].filter(Boolean),
  }));
}

function details({ summary, image, command: words }) {
  const { origin, namespace, kind } = summary;
  const onHost = session.local && origin?.code && !origin.command.some(word => word.startsWith('--image'));
  return card({ title: 'Details' }, h('.stack',
    facts([
      ['Created', moment(summary.createdAt)], ['Ended', summary.finishedAt && moment(summary.finishedAt)], ['Image', !onHost && image], ['Script', origin?.script], ['Project', origin?.project],
      ['Commit', origin?.commit && `${origin.commit.slice(0, 10)}${origin.dirty ? ', with changes' : ''}`], ['Inputs', origin?.inputs?.map(input => input.split('@')[0]).join(', ')],
      ['Repeats', origin?.repeats && h('a', { href: runHref({ kind, namespace, name: origin.repeats }) }, origin.repeats)],
      ['Trial of', summary.experiment && h('a', { href: runHref({ kind: 'Experiment', namespace, name: summary.experiment }) }, summary.experiment)],
    ]),
    (origin?.command ?? words)?.length > 0 && command(shellJoin(origin?.command ?? words))));
}

function timeline({ attempts, events }) {
  const begins = attempt => Date.parse(attempt.startedAt), ends = attempt => (attempt.endedAt ? Date.parse(attempt.endedAt) : Date.now());
  const from = Math.min(...attempts.map(begins)), span = Math.max(Math.max(...attempts.map(ends)) - from, 1), share = time => `${((100 * time) / span).toFixed(2)}%`;
  return card({ title: 'Attempts', id: 'attempts' }, h('.stack',
    attempts.length ? h('ol.attempts', attempts.map(attempt => h('li', { key: attempt.number, class: `tone-${toneOf(attempt.state)}` },
      h('strong', `Attempt ${attempt.number}`), h('span', badge(attempt.state)),
      h('.track', { 'aria-hidden': true }, h('.bar', { style: { left: share(begins(attempt) - from), width: share(ends(attempt) - begins(attempt)) } })),
      h('span.muted.small.when', `${moment(attempt.startedAt)} · ${duration((ends(attempt) - begins(attempt)) / 1000)}`),
      attempt.message && h('p.muted.small', attempt.message)))) : h('p.muted', 'None has begun.'),
    events.length > 0 && h('details', h('summary.small', `Events (${events.length})`), h('ol.events.small', events.map(event =>
      h('li', h('span.muted', moment(event.at)), h('strong', { class: event.warning && 'warning' }, event.reason), h('span', event.message)))))));
}

async function render(view) {
  const subject = { ...view.params, kind: view.query.get('kind') };
  view.title(subject.name);
  const heading = more => pageHeader({ title: subject.name, crumbs: [['Runs', href('/runs')], [subject.namespace]], ...more });
  const header = h('.stack', heading()), flag = h('span.flag'), podList = h('.stack'), history = h('.stack'), about = h('.stack');
  view.root.append(header);
  let job, found, refreshHistory;

  function overview(part) {
    part.root.append(found, podList, history, about);
    refreshHistory = part.poll(async () => {
      const settled = hasSettled(job);
      patch(history, timeline(await ask(part, subject, '/history')));
      return !settled;
    }, 5000);
  }

  const refresh = view.poll(async () => {
    const before = job?.summary;
    job = await ask(view, subject);
    const { summary, deleted } = job;
    if (summary.state !== before?.state || summary.attempt !== before?.attempt) refreshHistory?.();
    if (!deleted && ['PipelineRun', 'Experiment'].includes(summary.kind)) return redirect(runHref(summary));
    subject.kind = summary.kind;
    view.title(`${summary.name} · ${summary.state}`);
    patch(header, heading({
      beside: h('span', { id: 'state' }, badge(summary.state)), actions: runActions(summary, refresh),
      subtitle: deleted ? summary.kind : [summary.kind, ' · created ', ago(summary.createdAt), elapsed(summary) !== '–' && ` · ${summary.finishedAt ? 'ran' : 'running'} for ${elapsed(summary)}`],
    }), deleted ? note('neutral', 'It was deleted. These are the logs and files that it left.') : summary.message && note(toneOf(summary.state), sentence(summary.message)));
    patch(podList, !deleted && replicas(job));
    patch(about, !deleted && details(job));
    if (found) return;
    found = findingsOf(view, subject, list => patch(flag, list.length > 0 && h('span', {
      class: `tone-${list.some(each => each.severity === 'error') ? 'bad' : list.some(each => each.severity === 'warning') ? 'waiting' : 'active'}`, title: 'Findings',
    }, list.length)));
    view.root.append(tabs(view, [
      { id: 'overview', title: ['Overview', flag], render: overview },
      ...[['logs', 'Logs', showLogs], ['metrics', 'Metrics', showMetrics], ['outputs', 'Outputs', showOutputs], ['manifest', 'Manifest', showManifest]]
        .map(([id, title, show]) => ({ id, title, render: part => show(part, subject) })),
    ]));
  }, 1500);
}

export const routes = [{ path: '/jobs/:namespace/:name', section: 'runs', render }];
