// One search: its best trial, two charts and the leaderboard.
import { path } from '../../lib/api.js';
import { badge, button, card, command, empty, facts, loading, note, pageHeader, table, toneOf } from '../../lib/components.js';
import { h, patch } from '../../lib/dom.js';
import { ago, elapsed, number, sentence, shellJoin } from '../../lib/format.js';
import { debounce } from '../../lib/poll.js';
import { href, navigate, runHref } from '../../lib/router.js';
import { runActions } from '../../parts/actions.js';
import { findingsOf } from '../../parts/why.js';
import { axesOf, parallel } from './parallel.js';
import { progress } from './progress.js';

const rowsAtOnce = 50, compared = 5;
const stateWords = { EarlyStopped: 'Stopped early', MetricsUnavailable: 'No value', Killed: 'Stopped' };

export const describeGoal = ({ objective }) => `${objective.type === 'maximize' ? 'Maximize' : 'Minimize'} ${objective.objectiveMetricName}`;

export function trialsMeter({ trialCounts: { succeeded = 0, stopped = 0, failed = 0, active = 0 } = {}, maxTrials }) {
  const ended = succeeded + stopped + failed, whole = Math.max(maxTrials ?? 0, ended + active, 1);
  const parts = [['good', succeeded, 'succeeded'], ['neutral', stopped, 'stopped'], ['bad', failed, 'failed'], ['active', active, 'under way']].filter(([, n]) => n);
  return h('span.trials-meter', { title: parts.map(([, n, word]) => `${n} ${word}`).join(', ') },
    h('span.share', parts.map(([tone, n]) => h('span', { class: `tone-${tone}`, style: { width: `${(100 * n) / whole}%` } }))), maxTrials ? `${ended} of ${maxTrials}` : String(ended));
}

function heading({ summary }, refresh) {
  const { objective } = summary;
  return [
    pageHeader({
      title: summary.name, crumbs: [['Tuning', href('/tuning')], [summary.namespace]], beside: h('span', { id: 'state' }, badge(summary.state)), actions: runActions(summary, refresh),
      subtitle: [`${describeGoal(summary)} with ${summary.algorithm}`, objective.goal !== undefined && `, until ${number(objective.goal)}`, ' · Created ', ago(summary.createdAt), summary.startedAt && summary.state !== 'Suspended' && ` · ${elapsed(summary)}`],
    }),
    summary.message && summary.state !== 'Succeeded' && note(toneOf(summary.state), h('p', sentence(summary.message))),
  ];
}

const bestCard = ({ summary, summary: { best, objective }, repeat }, linkTo) => card({ id: 'best' }, h('.stack', facts([
  [`Best ${objective.objectiveMetricName}`, h('span.best-value', number(best?.value))], ['Best trial', best && linkTo(best.trial)],
  ...Object.entries(best?.parameters ?? {}).map(([name, value]) => [name, String(number(value)) || '""']), ['Trials ended', trialsMeter(summary)],
]), repeat && command(shellJoin(repeat))));

const leaderboard = ({ summary, metrics }, rows, linkTo) => table({
  label: 'Leaderboard', id: 'leaderboard', rows, key: trial => trial.trial, columns: [
    { title: '#', class: 'tight number', cell: trial => h('span.muted', trial.counts ? String(trial.rank) : '') },
    { title: 'Trial', cell: trial => linkTo(trial.trial) },
    ...metrics.map((name, i) => ({ title: name, class: 'number', cell: trial => h(i ? 'span' : 'strong', number(trial.metrics[name])) })),
    ...(summary.parameters ?? []).map(({ name }) => ({ title: name, class: 'number', cell: trial => h('span', { title: trial.parameters[name] }, number(trial.parameters[name])) })),
    { title: 'State', cell: trial => h('span', { title: trial.message }, badge(stateWords[trial.state] ?? trial.state, trial.state === 'MetricsUnavailable' ? 'bad' : undefined)) },
    { title: 'Time', class: 'number optional', cell: elapsed },
  ],
});

/** The address holds each narrowed axis as NUMBER:FROM:TO. */
const readRanges = query => new Map(query.getAll('range').map(text => text.split(':').map(Number)).filter(parts => parts.length === 3 && parts.every(Number.isFinite)).map(([i, ...range]) => [i, range]));

export function showSearch(view) {
  const { namespace, name } = view.params, ranges = readRanges(view.query);
  const header = h('.stack', loading()), leader = h('div'), board = h('.stack'), byOrder = h('.chart-room'), byParameter = h('.chart-room'), reset = h('span');
  const charts = h('.grid.search-charts', { hidden: true }, card({ title: 'Progress' }, byOrder), card({ title: 'Parameters', actions: reset }, byParameter));
  let latest, lit, shown = rowsAtOnce;
  const hrefOf = trial => trial?.kind && runHref({ kind: trial.kind, namespace, name: trial.trial });
  const remember = debounce(() => view.setQuery({ range: [...ranges].map(([i, range]) => [i, ...range.map(end => end.toFixed(3))].join(':')) }));

  function light(trial) {
    lit = trial;
    for (const mark of charts.querySelectorAll('.trial')) mark.classList.toggle('lit', mark.dataset.trial === trial);
  }
  function narrow(i, range) {
    if (range) ranges.set(i, range);
    else if (i === undefined) ranges.clear();
    else ranges.delete(i);
    remember();
    draw();
  }
  function draw() {
    const { summary, trials } = latest, byName = new Map(trials.map(trial => [trial.trial, trial])), valued = trials.filter(trial => typeof trial.value === 'number');
    const linkTo = trial => (hrefOf(byName.get(trial)) ? h('a', { href: hrefOf(byName.get(trial)), 'data-trial': trial }, trial) : trial);
    const axes = valued.length ? axesOf(summary, valued) : [];
    const passes = trial => [...ranges].every(([i, [from, to]]) => !axes[i] || (typeof trial.value === 'number' && axes[i].where(trial) >= from && axes[i].where(trial) <= to));
    const handlers = trial => ({
      key: trial.trial, 'data-trial': trial.trial, onclick: () => hrefOf(trial) && navigate(hrefOf(trial)),
      class: [trial.trial === summary.best?.trial && 'best', trial.trial === lit && 'lit', !trial.counts && 'unfinished', !passes(trial) && 'outside'].filter(Boolean).join(' '),
    });
    patch(header, heading(latest, refresh));
    patch(leader, bestCard(latest, linkTo));
    charts.hidden = !valued.length;
    if (valued.length) {
      patch(byOrder, progress({ trials: valued, objective: summary.objective, width: byOrder.clientWidth, handlers }));
      patch(byParameter, parallel({ trials: valued, axes, ranges, narrow, width: byParameter.clientWidth, handlers }));
      patch(reset, ranges.size ? button('Show all trials', () => narrow(), { kind: 'link' }) : h('span.muted.small', 'Drag along an axis to narrow'));
    }
    const ranked = trials.filter(passes).sort((a, b) => a.rank - b.rank), leaders = ranked.filter(trial => trial.counts && trial.kind && trial.kind !== 'PipelineRun').slice(0, compared);
    patch(board, !trials.length ? empty({ title: 'No trial has been made yet' }) : [
      card({
        title: ranges.size ? `Leaderboard: ${ranked.length} of ${trials.length} trials` : 'Leaderboard',
        actions: leaders.length > 1 && h('a.button', { href: href('/compare', { run: leaders.map(trial => `${namespace}/${trial.kind}/${trial.trial}`) }) }, `Compare the best ${leaders.length}`),
      }, leaderboard(latest, ranked.slice(0, shown), linkTo)),
      ranked.length > shown && h('.row', button(`Show more of the other ${ranked.length - shown}`, () => { shown *= 2; draw(); })),
    ]);
  }

  view.title(name);
  view.root.append(header, leader, charts, board);
  for (const type of ['pointerover', 'focusin']) view.root.addEventListener(type, ({ target }) => light((target.closest('tr')?.querySelector('[data-trial]') ?? target).dataset.trial));
  addEventListener('resize', () => latest && draw(), { signal: view.signal });
  const refresh = view.poll(async () => {
    const first = !latest;
    latest = await view.get(path`/searches/${namespace}/${name}`).catch(error => {
      if (first) patch(header);
      throw error;
    });
    if (first) header.after(findingsOf(view, latest.summary));
    draw();
  });
}
