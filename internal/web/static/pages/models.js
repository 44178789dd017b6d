// Saved models: their versions, with the metrics, lineage and files of each.
import { download, path, send, session } from '../lib/api.js';
import { button, card, command, empty, facts, note, pageHeader, table } from '../lib/components.js';
import { confirm } from '../lib/dialogs.js';
import { h, patch } from '../lib/dom.js';
import { ago, bytes, commandLine, count, number, shellJoin } from '../lib/format.js';
import { href, namespace, navigate, ownNamespace, runHref } from '../lib/router.js';
import { live } from '../parts/live.js';
import { namespaceColumn } from './pipelines/shared.js';

const modelHref = ({ namespace, name }, version) => href(path`/models/${namespace}/${name}`, { version });
const routeOf = ({ namespace, name }, version) => path`/models/${namespace}/${version ? `${name}:${version}` : name}`;

function runOf({ namespace, lineage }) {
  const [name, step] = lineage.run.split('/');
  return lineage.kind ? h('a', { href: runHref({ kind: lineage.kind, namespace, name }, { step }) }, lineage.run) : lineage.run || '–';
}

const versionColumns = [
  { title: 'Metrics', class: 'wide', cell: model => (model.damaged ? h('span.muted', 'Its record is damaged') : h('code', model.headline)) },
  { title: 'From', class: 'optional', cell: runOf },
  { title: 'Size', class: 'number optional', cell: model => (model.damaged ? '–' : bytes(model.size)) },
  { title: 'Saved', class: 'number optional', cell: model => (model.damaged ? '–' : ago(model.savedAt)) },
];

function showModels(view) {
  const list = versions => table({
    label: 'Models', id: 'models', key: model => modelHref(model),
    rows: [...Map.groupBy(versions, model => modelHref(model)).values()].map(all => ({ ...all.at(-1), versions: all.length })),
    columns: [
      { title: 'Model', class: 'wide', cell: model => h('a', { href: modelHref(model) }, model.name) }, ...namespaceColumn(),
      { title: 'Latest', cell: model => [`v${model.version}`, model.versions > 1 && h('span.muted', ` · ${count(model.versions, 'version')}`)] }, ...versionColumns,
    ],
  });
  view.root.append(
    pageHeader({ title: 'Models', subtitle: !namespace() && !session.local && `These are of the namespace ${ownNamespace()}. Choose another to see its own.` }),
    live(view, '/models', { namespace: namespace() }, versions => (versions.length ? list(versions) : empty({
      title: 'No models yet', text: 'A saved model is a numbered version of a run’s outputs, with its metrics and where it came from. It outlives the run.',
      command: commandLine('model save RUN NAME', ownNamespace()),
    })), 5000));
}

function lineageCard(model) {
  const { lineage, namespace } = model, code = text => text && h('code', text);
  return card({ title: 'Lineage' }, h('.stack',
    facts([
      [lineage.kind || 'Run', runOf(model)], ['Search', lineage.experiment && h('a', { href: runHref({ kind: 'Experiment', namespace, name: lineage.experiment }) }, lineage.experiment)],
      ['Script', code(lineage.script)], ['Commit', lineage.commit && [code(lineage.commit.slice(0, 12)), lineage.dirty && ', with changes']],
      ...Object.entries(lineage.parameters ?? {}).map(([name, value]) => [name, code(value)]),
    ]),
    h('.values', h('dl', [
      ['Command', shellJoin(lineage.command ?? [])], ['Arguments', shellJoin(lineage.arguments ?? [])], ['Inputs', lineage.inputs?.join('\n')],
      ['Project', lineage.project], ['Image', lineage.image], ['Code', lineage.code], ['Model’s digest', model.digest],
    ].filter(([, text]) => text).map(([label, text]) => [h('dt', label), h('dd', code(text))])))));
}

function versionDetails(model) {
  const metrics = Object.entries(model.metrics ?? {}), route = routeOf(model, model.version), files = model.files ?? [];
  return h('.run-layout', lineageCard(model), h('.stack',
      card({ title: 'Metrics' }, metrics.length ? facts(metrics.map(([name, value]) => [name, h('strong', value === null ? 'not finite' : number(value))])) : h('p.muted', 'Its run printed none.')),
      card({ title: 'Files', actions: button('Download all', () => download(route), { icon: 'download', id: 'download-model' }) }, table({
        label: 'Files', rows: files, key: file => file.path, columns: [
          { title: 'Path', class: 'wide', cell: file => h('code', { title: file.digest }, file.path) }, { title: 'Size', class: 'number', cell: file => bytes(file.size) },
          { title: h('span.unseen', 'Actions'), class: 'tight', cell: file => button('', () => download(route, { path: file.path }), { kind: 'quiet', icon: 'download', 'aria-label': `Download ${file.path}` }) },
        ],
      })),
      model.fileCount > files.length && h('p.muted.small', `These are the first ${files.length} of ${count(model.fileCount, 'file')}.`),
      command(commandLine(`model get ${model.name}:${model.version}`, model.namespace))));
}

function showModel(view) {
  const model = view.params, header = h('div'), details = h('div'), drawDetails = view.outlet(details);
  let drawn;
  async function remove(version, last) {
    const title = version ? `Delete version ${version} of ${model.name}?` : `Delete ${model.name}, with all its versions?`;
    const done = await confirm({ title, text: 'The files cannot be brought back.', submit: 'Delete', work: () => send('DELETE', routeOf(model, version)) });
    if (done) navigate(version && !last ? modelHref(model) : '/models');
  }
  function draw(versions) {
    const asked = Number(view.query.get('version')), chosen = asked ? versions.find(each => each.version === asked) : versions.at(-1);
    patch(header, pageHeader({
      title: model.name, crumbs: [['Models', href('/models')], [model.namespace]], beside: chosen && h('span.muted', `Version ${chosen.version}`),
      actions: versions.length > 0 && button('Delete model', () => remove(), { kind: 'danger', icon: 'trash', id: 'delete' }),
    }));
    if (drawn !== `${chosen?.version}`) {
      drawDetails(async part => part.root.append(chosen ? versionDetails(await part.get(routeOf(model, chosen.version)))
        : note('waiting', h('p', `There is no such ${versions.length ? 'version' : 'model'}. It may have been deleted.`))));
    }
    drawn = `${chosen?.version}`;
    return versions.length > 0 && card({ title: 'Versions' }, table({
      label: 'Versions', id: 'versions', rows: versions.toReversed(), key: each => each.version, columns: [
        { title: 'Version', cell: each => [h('a', { href: modelHref(model, each.version) }, `v${each.version}`), each === chosen && h('span.muted', ' shown')] }, ...versionColumns,
        { title: h('span.unseen', 'Actions'), class: 'tight', cell: each => button('', () => remove(each.version, versions.length === 1), { kind: 'quiet', icon: 'trash', 'aria-label': `Delete version ${each.version}` }) },
      ],
    }));
  }
  view.title(model.name);
  view.root.append(header, details, live(view, '/models', model, draw, 5000));
}

export const routes = [{ path: '/models', title: 'Models', render: showModels }, { path: '/models/:namespace/:name', render: showModel }];
