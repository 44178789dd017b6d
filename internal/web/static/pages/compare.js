// Several runs' charts on top of each other, and what sets the runs apart.
import { swatch } from '../lib/chart.js';
import { badge, button, card, empty, loading, note, pageHeader, table } from '../lib/components.js';
import { h, patch } from '../lib/dom.js';
import { count, elapsed, number, sentence } from '../lib/format.js';
import { href, navigate, runHref } from '../lib/router.js';
import { chartBoard } from '../parts/charts.js';
import { ask, hasSettled } from '../parts/subject.js';

/** As many as there are colours. */
export const mostCompared = 8;
export const keyOf = ({ namespace, kind, name }) => `${namespace}/${kind}/${name}`;

/** A row for each argument. One that is a word alone is there or not, and one that is repeated has all its values. */
function argumentRows(runs) {
  const own = runs.map(run => Map.groupBy(run.metrics?.arguments ?? [], ([name]) => name));
  return [...new Set(own.flatMap(each => [...each.keys()]))].map(name => ({
    name, values: own.map(each => each.get(name)?.map(([, value]) => value || '✓').join(', ') ?? '–'),
  }));
}

function metricRows(runs) {
  const own = runs.map(run => new Map(run.metrics?.series.filter(series => !series.usage).map(series => [series.name, series.last])));
  return [...new Set(own.flatMap(each => [...each.keys()]))].map(name => ({ name, values: own.map(each => number(each.get(name))) }));
}

function render(view) {
  const keys = [...new Set(view.query.getAll('run'))].slice(0, mostCompared);
  view.root.append(pageHeader({ title: 'Compare', crumbs: [['Runs', href('/runs')]], actions: h('a.button', { href: href('/runs', { run: keys }) }, 'Choose runs') }));
  if (!keys.length) return view.root.append(empty({ title: 'No runs are chosen', text: `Tick up to ${mostCompared} in the list of runs, and press Compare.` }));
  const runs = keys.map((key, style) => {
    const [namespace, kind, name = ''] = key.split('/');
    return { key, style, subject: { namespace, kind, name } };
  });
  for (const run of runs) run.label = runs.some(other => other !== run && other.subject.name === run.subject.name) ? run.key : run.subject.name;
  const differences = h('.stack', loading()), board = chartBoard(view), toolbar = h('.row', { hidden: true }, board.controls);
  view.root.append(differences, toolbar, board.element);

  const heading = run => h('.compared', swatch(run.style), h('a', { href: runHref(run.subject) }, run.label),
    button('', () => navigate('/compare', { run: keys.filter(key => key !== run.key) }), { kind: 'quiet', icon: 'close', 'aria-label': `Leave ${run.label} out` }));

  function draw() {
    const read = runs.filter(run => run.metrics), all = argumentRows(runs), showsAll = view.query.has('all');
    const differing = all.filter(({ values }) => new Set(values.filter((_, i) => runs[i].metrics)).size > 1);
    const section = (name, rows) => (rows.length ? [{ name, section: true, values: [] }, ...rows] : []);
    const rows = [
      { name: 'State', values: runs.map(run => (run.job ? badge(run.job.summary.state) : '–')) },
      { name: 'Duration', values: runs.map(run => (run.job ? elapsed(run.job.summary) : '–')) },
      ...(new Set(runs.map(run => run.subject.kind)).size > 1 ? [{ name: 'Kind', values: runs.map(run => run.subject.kind) }] : []),
      ...section('Run with', showsAll ? all : differing), ...section('Last values', metricRows(runs)),
    ];
    const toggle = all.length > differing.length && button(showsAll ? 'Only what differs' : `Show ${count(all.length - differing.length, 'shared argument')}`, () => {
      view.setQuery({ all: showsAll ? '' : 1 });
      draw();
    }, { kind: 'quiet', id: 'shared' });
    patch(differences, runs.filter(run => run.error).map(run => note('bad', `${run.label}: ${sentence(run.error.message)}`)),
      card({ title: 'What differs', actions: toggle }, table({
        label: 'What differs', id: 'differences', rows,
        columns: [{ title: h('span.unseen', 'Property'), cell: row => (row.section ? h('h3', row.name) : h('span.muted', row.name)) }, ...runs.map((run, i) => ({ title: heading(run), class: 'wide', cell: row => row.values[i] }))],
      })));
    const series = read.flatMap(run => run.metrics.series.map(each => ({ ...each, label: run.label, style: run.style })));
    toolbar.hidden = !series.length;
    board.draw(series);
  }

  view.poll(async () => {
    await Promise.all(runs.filter(run => !run.settled).map(async run => {
      try {
        const job = await ask(view, run.subject);
        Object.assign(run, { job, metrics: await ask(view, run.subject, '/metrics'), settled: hasSettled(job), error: null });
      } catch (error) {
        run.error = error;
      }
    }));
    draw();
    return runs.some(run => !run.settled);
  }, 3000);
}

export const routes = [{ path: '/compare', title: 'Compare', section: 'runs', render }];
