// The addresses and tables that the pages of pipelines share.
import { path } from '../../lib/api.js';
import { badge, table } from '../../lib/components.js';
import { h } from '../../lib/dom.js';
import { ago, bytes, count, elapsed } from '../../lib/format.js';
import { href, namespace, runHref } from '../../lib/router.js';

export const pipelineHref = ({ namespace, name }, parameters) => href(path`/pipelines/uploaded/${namespace}/${name}`, parameters);
export const scheduleHref = ({ namespace, name }) => href(path`/pipelines/schedules/${namespace}/${name}`);
export const experimentHref = ({ namespace, name }) => href(path`/pipelines/experiments/${namespace}/${name}`);

/** A column that shows only while all namespaces do. */
export const namespaceColumn = () => (namespace() ? [] : [{ title: 'Namespace', class: 'optional', cell: row => h('span.muted', row.namespace) }]);

/** Says so if a listing has been cut. */
export const omitted = ({ rows, total }) => total > rows.length && h('p.muted.small', `These are the newest ${rows.length} of ${total.toLocaleString('en')}.`);

export function describeSteps({ active, succeeded, cached, failed, skipped } = {}) {
  const parts = [[succeeded, `succeeded${cached ? ` (${cached} cached)` : ''}`], [active, 'under way'], [failed, 'failed'], [skipped, 'skipped']];
  return parts.filter(([number]) => number).map(part => part.join(' ')).join(', ') || '–';
}

export const runsTable = (listing, extra = []) => [table({
  label: 'Runs', id: 'pipeline-runs', rows: listing.rows, key: run => run.uid, columns: [
    { title: 'Run', class: 'wide', cell: run => h('a', { href: runHref(run) }, run.title || run.name) },
    ...extra,
    { title: 'State', cell: run => badge(run.state) },
    { title: 'Steps', class: 'optional', cell: run => h('span.muted', describeSteps(run.stepCounts)) },
    { title: 'Duration', class: 'number optional', cell: elapsed },
    { title: 'Created', class: 'number', cell: run => ago(run.createdAt) },
  ],
}), omitted(listing)];

function describeValue({ text, schema, uri, size, count: artifacts, metadata = {} }) {
  if (text !== undefined) return h('code', text === '' ? '""' : text);
  if (artifacts !== 1) return count(artifacts ?? 0, 'artifact');
  return [
    h('span', [schema?.replace(/^system\./, '') || 'File', size !== undefined && bytes(size), uri].filter(Boolean).join(' · ')),
    Object.entries(metadata).map(([key, value]) => h('code.muted', `${key} = ${value}`)),
  ];
}

/** Inputs or outputs, under a heading. */
export const values = (title, list) => list.length > 0 && h('section.values', { key: title, 'aria-label': title }, h('h3', title),
  h('dl', list.map(value => [h('dt', value.name.replace(/^pipelinechannel--/, '')), h('dd', describeValue(value))])));
