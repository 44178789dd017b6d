import { path, post, session, withQuery } from '../lib/api.js';
import { badge, button, card, empty, facts, findings, loading, pageHeader } from '../lib/components.js';
import { dialog, toast } from '../lib/dialogs.js';
import { h, patch } from '../lib/dom.js';
import { ago, commandLine } from '../lib/format.js';
import { field, form } from '../lib/forms.js';
import { icon } from '../lib/icons.js';
import { href, namespace, navigate, ownNamespace } from '../lib/router.js';

const routeOf = ({ namespace: where, name }, verb = '') => path`/notebooks/${where}/${name}` + verb;
const cores = text => (text.endsWith('m') ? String(parseInt(text, 10) / 1000) : text);

async function change(route, options) {
  const { warnings } = await post(route, options);
  for (const warning of warnings) toast(new Error(warning));
}

/** The fields that a new notebook and a resized one share, filled in with what it has. */
function sizeFields(has = {}) {
  return [
    h('.fields',
      field({ label: 'CPU cores', name: 'cpus', value: has.cpus, placeholder: '0.1', hint: 'Reserved. It may use more while they are free.' }),
      field({ label: 'Memory', name: 'memory', value: has.memory, placeholder: '512Mi', hint: 'Such as 16Gi. A size that you set is also its limit.' }),
      field({ label: 'GPUs', name: 'gpus', value: has.gpus, placeholder: '0', hint: 'Such as 1, L4:2 or mig-1g.10gb.' })),
    field({
      label: 'Image', name: 'image', value: has.image, placeholder: session.local ? 'None: this machine’s Python' : 'The installation’s',
      hint: 'Any that has Python. JupyterLab is added if it lacks that.',
    }),
    !session.local && h('.fields',
      field({ label: 'Node pool', name: 'nodePool', value: has.nodePool, placeholder: 'Any', hint: 'Its name, or a label as KEY=VALUE.' }),
      field({ label: 'Tolerations', name: 'tolerations', value: has.tolerations, placeholder: 'None', hint: 'KEY[=VALUE][:EFFECT], with commas.' })),
    h('.fields',
      field({ label: 'Stop when idle for', name: 'idleTimeout', value: has.idleTimeout, placeholder: 'Never', hint: 'Such as 2h. Kernels, terminals and load count.' }),
      !session.local && field({ label: 'Home size', name: 'homeSize', placeholder: has.name ? 'As it is' : '10Gi', hint: 'The volume for its files. It can only grow.' })),
  ];
}

const withTolerations = values => ({ ...values, tolerations: values.tolerations ? [values.tolerations] : [] });

function resize(notebook) {
  const has = { ...notebook, cpus: cores(notebook.cpus), tolerations: notebook.tolerations.join(', ') };
  const cleared = { gpus: '0', idleTimeout: '0', nodePool: 'none', tolerations: 'none' };
  const changed = values => Object.fromEntries(Object.entries(values)
    .filter(([name, value]) => value.trim() !== (has[name] ?? ''))
    .map(([name, value]) => [name, value.trim() || cleared[name]]));
  return dialog({ title: `Resize ${notebook.name}`, submit: 'Resize', work: values => change(routeOf(notebook, '/resize'), withTolerations(changed(values))) },
    h('p.muted', `${notebook.state === 'Stopped' ? '' : 'It restarts, which ends its kernels. '}${notebook.home ? 'Its files are kept.' : 'It has no home volume, so only files on its other volumes are kept.'}`),
    sizeFields(has));
}

function remove(notebook) {
  const ownHome = notebook.home === `${notebook.name}-home`;
  return dialog({ title: `Delete ${notebook.name}?`, submit: 'Delete', kind: 'danger', work: ({ purge }) => change(withQuery(routeOf(notebook, '/delete'), { purge })) },
    h('p', `Its kernels end.${notebook.home ? ` Its files stay in ${notebook.home}${ownHome ? ', for the next notebook of this name' : ''}.` : ''}`),
    ownHome && field({ label: 'Delete its files too', name: 'purge', type: 'checkbox' }));
}

function stop(notebook) {
  return dialog({ title: `Stop ${notebook.name}?`, submit: 'Stop', work: () => change(routeOf(notebook, '/stop')) },
    h('p', 'Its kernels end, and its cores and GPUs are freed. Its volumes are kept.'));
}

function notebookCard(notebook, refresh) {
  const { name, state } = notebook, down = state === 'Stopped' || state === 'Stopping';
  const act = (label, work, options) => button(label, async () => { await work(notebook); refresh(); }, { key: label, 'aria-label': `${label} ${name}`, ...options });
  const element = card({
    title: h('span.row', name, badge(state, state === 'Stopping' ? 'waiting' : undefined)),
    actions: [
      state === 'Running' && h('a.button.primary', { key: 'Open', href: notebook.url, target: '_blank', rel: 'noopener noreferrer', 'aria-label': `Open ${name}` }, icon('external'), 'Open'),
      down ? act('Start', () => change(routeOf(notebook, '/start')), { icon: 'play', kind: 'primary' }) : act('Stop', stop, { icon: 'stop' }),
      act('Resize', resize, { icon: 'tuning' }),
      act('Delete', remove, { icon: 'trash', kind: 'danger' }),
    ],
  }, h('.stack',
    notebook.findings.length > 0 ? findings(notebook.findings) : notebook.message && h('p.muted', { role: 'status' }, `${notebook.message[0].toUpperCase()}${notebook.message.slice(1)}.`),
    facts([
      ['Namespace', !namespace() && notebook.namespace], ['CPU cores', cores(notebook.cpus)], ['Memory', notebook.memory], ['GPUs', notebook.gpus],
      ['Image', notebook.image || 'This machine’s Python'], ['Node', !session.local && notebook.node], ['Node pool', notebook.nodePool], ['Home', notebook.home],
      ['Last used', notebook.lastActivity && ago(notebook.lastActivity)], ['Stops when idle for', notebook.idleTimeout],
    ])));
  return h('div', { key: `${notebook.namespace}/${name}`, 'data-notebook': name, 'data-state': state }, element);
}

function list(view) {
  const create = () => h('a.button.primary', { href: href('/notebooks/new') }, icon('plus'), 'New notebook');
  const cards = h('.stack', loading());
  view.root.append(pageHeader({ title: 'Notebooks', actions: create() }), cards);
  const refresh = view.poll(async () => {
    const notebooks = await view.get('/notebooks', { namespace: namespace() });
    patch(cards, notebooks.length ? notebooks.map(notebook => notebookCard(notebook, () => refresh())) : empty({
      title: 'No notebooks yet', text: 'A notebook is JupyterLab with a home that outlasts it. From there Kubeflow’s SDKs submit work with no set-up.',
      command: commandLine('notebook start lab', namespace()),
    }));
  }, 1500);
}

function compose(view) {
  view.root.append(pageHeader({ title: 'New notebook', crumbs: [['Notebooks', href('/notebooks')]] }), h('div', { style: { 'max-width': '760px' } }, card({}, form({
    submit: 'Create', id: 'new-notebook', beside: h('a.button', { href: href('/notebooks') }, 'Cancel'),
    async work({ name, namespace: where, ...options }) {
      await change(routeOf({ namespace: where, name }), withTolerations(options));
      navigate('/notebooks', namespace() && namespace() !== where ? { ns: where } : {});
    },
  }, h('.fields',
    field({ label: 'Name', name: 'name', required: true, maxlength: 52, pattern: '[a-z]([a-z0-9\\-]*[a-z0-9])?', hint: 'Lower-case letters, digits and hyphens.' }),
    field({ label: 'Namespace', name: 'namespace', value: ownNamespace(), required: true, pattern: '[a-z0-9\\-]+', hint: 'It can submit work here, and nowhere else.' })),
  sizeFields()))));
  document.getElementById('field-name').focus();
}

export const routes = [
  { path: '/notebooks', title: 'Notebooks', render: list },
  { path: '/notebooks/new', title: 'New notebook', render: compose },
];
