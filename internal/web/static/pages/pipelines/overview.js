// What there is of pipelines: uploads, runs, schedules and experiments.
import { path } from '../../lib/api.js';
import { button, card, empty, pageHeader, table, tabs } from '../../lib/components.js';
import { h } from '../../lib/dom.js';
import { ago, commandLine } from '../../lib/format.js';
import { href, namespace } from '../../lib/router.js';
import { live } from '../../parts/live.js';
import { schedulesTable } from './schedules.js';
import { experimentHref, namespaceColumn, omitted, pipelineHref, runsTable } from './shared.js';
import { upload } from './upload.js';

const described = { title: 'Description', class: 'wide optional', cell: row => h('span.muted.clamp', row.description) };

const uploads = listing => [table({
  label: 'Pipelines', id: 'pipelines', rows: listing.rows, key: pipelineHref, columns: [
    { title: 'Pipeline', class: 'wide', cell: row => h('a', { href: pipelineHref(row) }, row.title) }, ...namespaceColumn(), described,
    { title: 'Versions', class: 'number', cell: row => row.versions }, { title: 'Updated', class: 'number', cell: row => ago(row.updatedAt ?? row.createdAt) },
  ],
}), omitted(listing)];

const experiments = listing => [table({
  label: 'Experiments', rows: listing.rows, key: experimentHref, columns: [
    { title: 'Experiment', class: 'wide', cell: row => [h('a', { href: experimentHref(row) }, row.title), row.archived && h('span.muted', ' archived')] },
    ...namespaceColumn(), described, { title: 'Created', class: 'number', cell: row => ago(row.createdAt) },
  ],
}), omitted(listing)];

export function showOverview(view) {
  const tab = (id, title, route, draw, nothing) => ({
    id, title, render: part => part.root.append(live(part, route, { namespace: namespace() }, (listing, refresh) => (listing.total ? draw(listing, refresh) : empty(nothing)), 3000)),
  });
  const line = words => commandLine(words, namespace());
  view.root.append(
    pageHeader({ title: 'Pipelines', actions: button('Upload pipeline', () => upload(), { kind: 'primary', icon: 'submit', id: 'upload-pipeline' }) }),
    tabs(view, [
      tab('uploaded', 'Uploaded', '/pipelines', uploads, {
        title: 'No pipeline has been uploaded', text: 'Upload one that kfp has compiled, and start it here with its parameters. Or run one straight from its Python:', command: line('run pipeline.py'),
      }),
      tab('runs', 'Runs', '/pipeline-runs', listing => runsTable(listing, namespaceColumn()), { title: 'No pipeline has run yet', text: 'Start an uploaded one, or type:', command: line('run pipeline.py') }),
      tab('schedules', 'Schedules', '/schedules', (listing, refresh) => schedulesTable(listing, refresh, namespaceColumn()), {
        title: 'No schedules', text: 'Choose “Repeat” when you start an uploaded pipeline, or type:', command: line('schedule pipeline.py --every 6h'),
      }),
      tab('experiments', 'Experiments', '/pipeline-experiments', experiments, {
        title: 'No experiments', text: 'Kubeflow’s client groups its runs in these. This prints what it needs to connect:', command: line('endpoint'),
      }),
    ]));
}

export async function showExperiment(view) {
  const { namespace, name } = view.params, of = { namespace, experiment: name };
  const experiment = await view.get(path`/pipeline-experiments/${namespace}/${name}`);
  view.title(experiment.title);
  view.root.append(
    pageHeader({ title: experiment.title, crumbs: [['Pipelines', href('/pipelines')], ['Experiments', href('/pipelines', { tab: 'experiments' })], [namespace]], subtitle: experiment.description }),
    live(view, '/schedules', of, (listing, refresh) => listing.total > 0 && card({ title: 'Schedules' }, schedulesTable(listing, refresh)), 5000),
    live(view, '/pipeline-runs', of, listing => (listing.total ? card({ title: 'Runs' }, runsTable(listing))
      : empty({ title: 'No runs in this experiment', text: 'Kubeflow’s client adds those that name it. This prints what that needs to connect:', command: commandLine('endpoint', namespace) })), 3000));
}
