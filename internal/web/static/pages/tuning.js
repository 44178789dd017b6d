import { badge, empty, pageHeader, table } from '../lib/components.js';
import { h } from '../lib/dom.js';
import { ago, commandLine, elapsed, number } from '../lib/format.js';
import { namespace, runHref } from '../lib/router.js';
import { live } from '../parts/live.js';
import { namespaceColumn, omitted } from './pipelines/shared.js';
import { describeGoal, showSearch, trialsMeter } from './tuning/search.js';

const searches = listing => [table({
  label: 'Searches', id: 'searches', rows: listing.rows, key: runHref, columns: [
    { title: 'Search', class: 'wide', cell: row => h('a', { href: runHref(row) }, row.name) }, ...namespaceColumn(),
    { title: 'State', cell: row => badge(row.state) },
    { title: 'Goal', class: 'optional', cell: row => [describeGoal(row), h('span.muted', ` with ${row.algorithm}`)] },
    { title: 'Best', class: 'number', cell: row => h('strong', number(row.best?.value)) },
    { title: 'Trials', class: 'optional', cell: trialsMeter },
    { title: 'Duration', class: 'number optional', cell: elapsed },
    { title: 'Created', class: 'number optional', cell: row => ago(row.createdAt) },
  ],
}), omitted(listing)];

function showSearches(view) {
  view.root.append(pageHeader({ title: 'Tuning' }), live(view, '/searches', { namespace: namespace() }, listing => (listing.total ? searches(listing) : empty({
    title: 'No searches yet', text: 'A search runs a script with several values, and ranks the trials by a metric that it prints.',
    command: commandLine('tune train.py --param lr=log:1e-4:1e-1 --maximize accuracy', namespace()),
  }))));
}

export const routes = [{ path: '/tuning', title: 'Tuning', render: showSearches }, { path: '/tuning/:namespace/:name', render: showSearch }];
