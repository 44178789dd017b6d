import { empty, loading, note, table } from '../lib/components.js';
import { h, patch } from '../lib/dom.js';
import { number, sentence } from '../lib/format.js';
import { select } from '../lib/forms.js';
import { chartBoard } from './charts.js';
import { ask, hasEnded, hasSettled } from './subject.js';

const columns = [
  { title: 'Metric', class: 'wide', cell: series => series.name },
  { title: 'Replica', class: 'optional', cell: series => h('span.muted', series.replica) },
  ...[['Last', 'last'], ['Min', 'min'], ['Max', 'max']].map(([title, key]) => ({ title, class: 'number', cell: series => number(series[key]) })),
  { title: 'Points', class: 'number optional', cell: series => series.count.toLocaleString('en') },
];

export function showMetrics(view, subject) {
  const notes = h('.stack', loading()), values = h('.stack'), board = chartBoard(view, drawValues);
  const replica = () => view.query.get('replica') ?? '';
  const onchange = event => {
    view.setQuery({ replica: event.target.value });
    refresh();
  };
  const toolbar = h('.row', { hidden: true }, board.controls,
    select([['', 'First replica'], ['all', 'All replicas']], { id: 'metric-replica', 'aria-label': 'Replicas', value: replica(), onchange }));
  let all = [], settledFor;
  view.root.append(toolbar, notes, board.element, values);

  function drawValues() {
    const rows = all.filter(board.matches);
    patch(values, rows.length ? table({ label: 'Values', id: 'metric-values', columns, rows }) : all.length > 0 && empty({ title: 'No metric has that in its name' }));
  }

  const refresh = view.poll(async () => {
    const job = await ask(view, subject), wanted = replica();
    if (hasSettled(job) && settledFor === wanted) return;
    const { series, warnings } = await ask(view, subject, '/metrics', { replica: wanted });
    settledFor = hasSettled(job) ? wanted : undefined;
    const replicas = [...new Set(series.map(each => each.replica))];
    all = series.map(each => ({ ...each, label: each.replica, style: replicas.indexOf(each.replica) }));
    toolbar.hidden = !all.length && !wanted;
    patch(notes, warnings.map(warning => note('waiting', sentence(warning))), all.every(each => each.usage) && empty({
      title: hasEnded(job) ? 'It reported no metrics' : 'No metrics yet',
      text: 'They are the numbers that a script prints as name=value, in JSON lines or in progress bars, or logs for TensorBoard.',
    }));
    board.draw(all);
    drawValues();
  }, 2500);
}
