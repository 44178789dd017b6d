// An uploaded pipeline: one version's graph, and all its versions, runs and schedules.
import { path, send } from '../../lib/api.js';
import { button, card, copyButton, empty, pageHeader, table, tabs } from '../../lib/components.js';
import { confirm } from '../../lib/dialogs.js';
import { h, patch } from '../../lib/dom.js';
import { ago, count } from '../../lib/format.js';
import { select } from '../../lib/forms.js';
import { icon } from '../../lib/icons.js';
import { href, navigate } from '../../lib/router.js';
import { live } from '../../parts/live.js';
import { graph } from './graph.js';
import { schedulesTable } from './schedules.js';
import { omitted, pipelineHref, runsTable } from './shared.js';
import { upload } from './upload.js';

const formats = { v2: 'kfp 2', argo: 'kfp 1.8', component: 'component.yaml' };
const pipelineRoute = ({ namespace, name }) => path`/pipelines/${namespace}/${name}`;
export const versionRoute = ({ namespace, name }) => path`/pipeline-versions/${namespace}/${name}`;

/** Reads the address's pipeline, and finds its version there or else takes the newest. */
export async function readPipeline(view) {
  const pipeline = await view.get(pipelineRoute(view.params)), { rows } = pipeline.versions, name = view.query.get('version');
  view.title(pipeline.title);
  return { pipeline, version: name ? rows.find(row => row.name === name) ?? await view.get(versionRoute({ ...pipeline, name })) : rows[0] };
}

export const versionOptions = ({ versions }) => versions.rows.map((row, i) => [row.name, i ? row.title : `Newest: ${row.title}`]);

function showGraph(view, pipeline, version) {
  const picture = h('.graph-box'), parameters = h('div');
  async function draw(step) {
    const { nodes, format, parameters: list } = await view.get(versionRoute(version), { step });
    view.setQuery({ step });
    patch(picture, graph(nodes, { selected: step, choose: name => draw(name).catch(view.fail), hrefOf: name => pipelineHref(pipeline, { version: version.name, step: name }) }));
    patch(parameters, card({ title: 'Parameters', actions: h('span.muted.small', formats[format]) }, list.length ? table({
      label: 'Parameters', rows: list, columns: [
        { title: 'Name', cell: row => h('strong', row.name) }, { title: 'Type', cell: row => h('span.muted', row.type) },
        { title: 'Default', class: 'wide', cell: row => (row.default === null ? h('span.muted', row.required ? 'required' : 'none') : h('code.clamp', row.default || '""')) },
      ],
    }) : h('p.muted', 'It takes none.')));
  }
  view.root.append(h('.run-layout', card({}, picture), parameters));
  return draw(view.query.get('step'));
}

function showVersions(view, pipeline) {
  async function remove(version) {
    const work = () => send('DELETE', versionRoute(version));
    if (await confirm({ title: `Delete the version ${version.title}?`, text: 'Its runs and schedules stay.', submit: 'Delete', work })) navigate(pipelineHref(pipeline, { tab: 'versions' }));
  }
  view.root.append(live(view, pipelineRoute(pipeline), {}, ({ versions }) => [table({
    label: 'Versions', rows: versions.rows, key: row => row.name, columns: [
      { title: 'Version', class: 'wide', cell: row => h('a', { href: pipelineHref(pipeline, { version: row.name }) }, row.title) },
      { title: 'Description', class: 'wide optional', cell: row => h('span.muted.clamp', row.description) },
      { title: 'Uploaded', class: 'number', cell: row => ago(row.createdAt) },
      { title: h('span.unseen', 'Actions'), class: 'tight', cell: row => button('', () => remove(row), { kind: 'quiet', icon: 'trash', 'aria-label': `Delete ${row.title}` }) },
    ],
  }), omitted(versions)], 5000));
}

async function showText(view, version) {
  // A browser is slow to lay out megabytes. The button copies it all.
  const longest = 500_000, { text } = await view.get(versionRoute(version), { text: 1 });
  view.root.append(card({ title: version.title, actions: copyButton(text, 'Copy the file') }, h('pre.pipeline-text', { tabindex: 0 }, text.slice(0, longest), text.length > longest && '\n…')));
}

export async function showPipeline(view) {
  const { pipeline, version } = await readPipeline(view), { namespace, name } = pipeline, of = { namespace, pipeline: name };
  const start = parameters => href(path`/pipelines/uploaded/${namespace}/${name}/start`, { version: version.name, ...parameters });
  async function remove() {
    const text = `Its ${count(pipeline.versions.total, 'version')} will go too. Its runs and schedules stay.`;
    if (await confirm({ title: `Delete ${pipeline.title}?`, text, submit: 'Delete', work: () => send('DELETE', pipelineRoute(pipeline)) })) navigate('/pipelines');
  }
  view.root.append(pageHeader({
    title: pipeline.title, crumbs: [['Pipelines', href('/pipelines')], [namespace]], subtitle: version?.description || pipeline.description,
    actions: [
      pipeline.versions.total > 1 && select(versionOptions(pipeline), {
        id: 'version', 'aria-label': 'Version', value: version.name, onchange: event => navigate(pipelineHref(pipeline, { version: event.target.value, tab: view.query.get('tab') })),
      }),
      version && h('a.button.primary', { id: 'start-pipeline', href: start() }, icon('play'), 'Start'),
      button('Upload version', () => upload(pipeline), { icon: 'submit', id: 'upload-version' }), button('Delete', remove, { kind: 'danger', icon: 'trash', id: 'delete' }),
    ],
  }), !version ? empty({ title: 'It has no version', text: 'Upload one to start it.' }) : tabs(view, [
    { id: 'graph', title: 'Graph', render: part => showGraph(part, pipeline, version) },
    { id: 'runs', title: 'Runs', render: part => part.root.append(live(part, '/pipeline-runs', of, listing => (listing.total
      ? runsTable(listing, [{ title: 'Version', class: 'optional', cell: run => h('span.muted', pipeline.versions.rows.find(row => row.name === run.version)?.title ?? '–') }])
      : empty({ title: 'It has not run yet', action: h('a.button', { href: start() }, 'Start it') })), 3000)) },
    { id: 'schedules', title: 'Schedules', render: part => part.root.append(live(part, '/schedules', of, (listing, refresh) => (listing.total
      ? schedulesTable(listing, refresh) : empty({ title: 'It has no schedule', action: h('a.button', { href: start({ repeat: 'every' }) }, 'Make one') })), 3000)) },
    { id: 'versions', title: 'Versions', render: part => showVersions(part, pipeline) },
    { id: 'file', title: 'File', render: part => showText(part, version) },
  ]));
}
