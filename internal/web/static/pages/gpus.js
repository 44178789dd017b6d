// Each node's cards and slices with their holders, and the queue for them.
import { badge, card, empty, note, pageHeader, table } from '../lib/components.js';
import { h } from '../lib/dom.js';
import { bytes, commandLine, count, duration, number, sentence } from '../lib/format.js';
import { href, namespace, runHref } from '../lib/router.js';
import { live } from '../parts/live.js';

const since = time => duration((Date.now() - Date.parse(time)) / 1000);
const linkedKinds = /Job$|^PipelineRun$|^Notebook$/;

/** A pipeline's step is named RUN/STEP. */
function hrefOf({ kind, namespace, name: whole }) {
  const [name, step] = whole.split('/');
  return kind === 'Notebook' ? href('/notebooks', { ns: namespace }) : runHref({ kind: step ? 'PipelineRun' : kind, namespace, name }, { step });
}

function meter(label, part, whole, text) {
  return h('.gauge', h('span.muted', label), h('span', text),
    h('span.share', { role: 'meter', 'aria-label': label, 'aria-valuemin': 0, 'aria-valuemax': whole, 'aria-valuenow': Math.min(part, whole), 'aria-valuetext': text },
      h('span.tone-active', { style: { width: `${Math.min(100, (100 * part) / (whole || 1))}%` } })));
}

const usage = ({ utilisation, memoryUsed, memoryTotal }) => [
  utilisation !== undefined && meter('Load', utilisation, 100, `${Math.round(utilisation)}%`),
  memoryUsed !== undefined && memoryTotal > 0 && meter('Memory', memoryUsed, memoryTotal, `${bytes(memoryUsed)} of ${bytes(memoryTotal)}`),
];

function holderOf({ namespace, kind, job, pod, since: from }) {
  const name = job ?? pod;
  return [
    job && linkedKinds.test(kind) ? h('a', { href: hrefOf({ kind, namespace, name }) }, name) : h('strong', name ?? 'Hidden from you'),
    h('span.muted.small', [job && pod?.replace(`${job}-`, ''), namespace, since(from)].filter(Boolean).join(' · ')),
  ];
}

const unit = device => h('li.gpu-unit', { class: device.holder && 'held' },
  h('span.muted.small', [device.profile ? `MIG ${device.profile}` : 'Whole GPU', device.profile && device.index, device.shared && 'shared'].filter(Boolean).join(' · ')),
  device.holder ? holderOf(device.holder) : h('span.free', 'Free'), usage(device));

/** Where nothing reads the devices, a slice's card is not known, so a node's slices are shown together. */
function cardsOf(devices) {
  const cardOf = (device, i) => device.index?.split('/')[0] ?? (device.profile || device.shared ? `${device.model} ${Boolean(device.profile)}` : `device ${i}`);
  return [...Map.groupBy(devices, cardOf)].map(([key, units]) => h('section.gpu-card', { key, style: { '--units': Math.min(units.length, 7) } },
    h('h3', units[0].index && `GPU ${key} `, h('span', { class: units[0].index && 'muted' }, units[0].model ?? 'GPU')), h('ul', units.map(unit))));
}

function nodeCard({ name, state, milliCPU, memory, devices, unmatched = [] }) {
  const held = devices?.filter(device => device.holder).length;
  return h('section.card.stack', { key: name, 'aria-label': `Node ${name}` },
    h('.gpu-node', h('.row', h('h2', name), badge(state, { Ready: 'good', NotReady: 'bad' }[state] ?? 'waiting')), h('.gauges',
      devices?.length > 0 && meter('Devices held', held, devices.length, `${held} of ${devices.length}`),
      meter('Cores requested', milliCPU.requested, milliCPU.allocatable, `${number(milliCPU.requested / 1000)} of ${number(milliCPU.allocatable / 1000)}`),
      meter('Memory requested', memory.requested, memory.allocatable, `${bytes(memory.requested)} of ${bytes(memory.allocatable)}`))),
    devices?.length > 0 && h('.gpu-cards', cardsOf(devices)),
    unmatched.length > 0 && h('details', h('summary', `${count(unmatched.length, 'reading')} that cannot be matched with a holder`),
      h('.gpu-cards', unmatched.map(reading => h('.gpu-card', h('h3', [reading.index, reading.model, reading.profile].filter(Boolean).join(' ')), usage(reading))))));
}

function map({ nodes, notes = [] }) {
  const { gpus = [], plain = [] } = Object.groupBy(nodes ?? [], node => (node.devices?.length ? 'gpus' : 'plain'));
  const devices = gpus.flatMap(node => node.devices), free = Map.groupBy(devices.filter(device => !device.holder), device => device.profile ?? device.model ?? 'GPU');
  return [
    pageHeader({ title: 'GPUs', subtitle: devices.length > 0 && (free.size ? `Free: ${[...free].map(([name, list]) => `${list.length} × ${name}`).join(', ')}` : `All ${count(devices.length, 'device')} are held`) }),
    notes.map(text => note('waiting', h('p', text))),
    gpus.map(nodeCard),
    !gpus.length && empty({ title: 'No NVIDIA GPU is offered to jobs', text: 'To run a job that asks for GPUs without them, on this machine:', command: 'trainyard run train.py --gpus 1 --fit' }),
    plain.length > 3 ? h('details', h('summary', `${count(plain.length, 'node')} without GPUs`), h('.stack', plain.map(nodeCard))) : plain.map(nodeCard),
  ];
}

function queue({ enabled, jobs, omitted }) {
  if (!enabled) return card({ title: 'Queue' }, h('p.muted', 'This installation has no queue of its own: jobs get their pods at once, or from another scheduler.'));
  if (!jobs.length) return card({ title: 'Queue' }, empty({ title: 'No job is in the queue', command: commandLine('run train.py --gpus 1', namespace()) }));
  const place = job => (job.position ? badge(`#${job.position}`, 'waiting') : job.reason === 'Stopping' ? badge('Stopping') : badge('Admitted', 'active'));
  return [card({ title: 'Queue' }, table({
    label: 'Queue', id: 'queue', rows: jobs, key: job => `${job.namespace}/${job.kind}/${job.name || job.since + job.position}`, columns: [
      { title: 'Place', class: 'tight', cell: place },
      { title: 'Job', class: 'wide', cell: job => [job.name ? h('a', { href: hrefOf(job) }, job.name) : 'Hidden from you', h('.muted.small', `${job.namespace} · ${since(job.since)}`)] },
      { title: 'Priority', class: 'optional', cell: job => `${job.priority}${job.preemptible ? ', preemptible' : ''}` },
      { title: 'Needs', class: 'wide optional', cell: job => job.asks },
      { title: 'Short of', class: 'wide', cell: job => (job.wait === '-' ? '–' : sentence(job.wait)) },
    ],
  })), omitted > 0 && h('p.muted.small', `${count(omitted, 'more job')} not listed.`)];
}

export const routes = [{
  path: '/gpus', title: 'GPUs',
  render: view => view.root.append(live(view, '/gpus', { namespace: namespace() }, map, 3000), live(view, '/queue', { namespace: namespace() }, queue)),
}];
