// A pipeline's run: its findings, and its graph beside the chosen step.
import { path } from '../../lib/api.js';
import { badge, button, card, facts, loading, note, pageHeader, tabs, toneOf } from '../../lib/components.js';
import { h, patch } from '../../lib/dom.js';
import { ago, elapsed, sentence } from '../../lib/format.js';
import { href, runHref } from '../../lib/router.js';
import { runActions } from '../../parts/actions.js';
import { showLogs } from '../../parts/logs.js';
import { showManifest } from '../../parts/manifest.js';
import { showMetrics } from '../../parts/metrics.js';
import { showOutputs } from '../../parts/outputs.js';
import { findingsOf } from '../../parts/why.js';
import { findNode, graph, reveal } from './graph.js';
import { describeSteps, experimentHref, pipelineHref, scheduleHref, values } from './shared.js';

// A loop with more turns gets a field for the number, and buttons only for as many that need a look.
const mostTurns = 60;
const hasLogs = step => !step.cachedFrom && step.startedAt && !['importer', 'resource'].includes(step.kind);

function heading(run, explained, refresh) {
  const { namespace } = run, link = (address, text) => h('a', { href: address }, text);
  return [
    pageHeader({
      title: run.title || run.name, crumbs: [['Pipelines', href('/pipelines')], [namespace]], beside: h('span', { id: 'state' }, badge(run.state)), actions: runActions(run, refresh),
      subtitle: [run.title && [run.name, ' · '], ['Created ', ago(run.createdAt)], run.startedAt && run.state !== 'Suspended' && ` · ${elapsed(run)}`, ` · Steps: ${describeSteps(run.stepCounts)}`,
        run.pipeline && [' · ', link(pipelineHref({ namespace, name: run.pipeline }, { version: run.version }), 'Pipeline')],
        run.schedule && [' · ', link(scheduleHref({ namespace, name: run.schedule }), 'Schedule')],
        run.group && [' · ', link(experimentHref({ namespace, name: run.group }), 'Experiment')],
        run.experiment && [' · ', link(runHref({ kind: 'Experiment', namespace, name: run.experiment }), 'Search')]],
    }),
    run.message && run.state !== 'Succeeded' && !explained && note(toneOf(run.state), h('p', sentence(run.message))),
  ];
}

function turnPicker(loop, states, choose) {
  const turns = states.map((state, turn) => ({ state, turn }));
  const shown = turns.length > mostTurns ? turns.filter(({ state }) => ['bad', 'active', 'waiting'].includes(toneOf(state))).slice(0, mostTurns) : turns;
  const go = turn => choose(`${loop}.${turn}`);
  return turns.length > 0 && h('section.values', { key: 'turns' }, h('h3', 'Turns'), h('.row.turns',
    shown.map(({ state, turn }) => h('button.turn', { type: 'button', class: `tone-${toneOf(state)}`, 'aria-label': `Turn ${turn}: ${state || 'Waiting'}`, onclick: () => go(turn) }, String(turn))),
    turns.length > mostTurns && h('input', {
      type: 'number', min: 0, max: turns.length - 1, placeholder: 'Turn', 'aria-label': 'Go to a turn',
      onchange: ({ target }) => target.value && target.reportValidity() && go(target.valueAsNumber),
    })));
}

function stepDetails(step, { namespace }, choose) {
  const stepLink = name => button(name, () => choose(name), { kind: 'link' });
  const job = object => h('a', { href: runHref({ ...object, namespace }) }, object.name);
  return [
    step.message && note(toneOf(step.state), h('p', sentence(step.message))),
    facts([
      ['Duration', !step.cachedFrom && step.startedAt && elapsed(step)], ['Started', step.startedAt && ago(step.startedAt)], ['Attempt', step.attempt || null],
      [step.object?.kind, step.object && (step.kind === 'job' ? job(step.object) : step.object.name)],
      ['Earlier jobs', step.earlier?.map(object => h('div', job(object)))], ['Failed in', step.culprit && stepLink(step.culprit)],
      ['Cached from', step.cachedFrom && h('a', { href: runHref({ kind: 'PipelineRun', namespace, name: step.cachedFrom.split('/')[0] }) }, step.cachedFrom)],
    ]),
    turnPicker(step.name, step.turnStates, choose), values('Inputs', step.inputs), values('Outputs', step.outputs),
    step.uncached && h('p.muted.small', `It is not cached, as ${step.uncached}.`),
    !step.state && h('p.muted', 'The run has not reached this step.'),
  ];
}

/** Returns a function that draws an answer of the server's. */
function showGraph(view, subject, refresh) {
  const picture = h('.graph-box'), top = h('.stack'), details = h('.stack'), parts = h('div');
  const panel = h('section.card.stack.step-panel', { id: 'step', 'aria-label': 'Step' }, top, parts), drawParts = view.outlet(parts);
  let drawn;
  function choose(step) {
    // What the parts have chosen, such as a file, was of the last step.
    const stale = [...view.query.keys()].filter(name => !['ns', 'part'].includes(name)).map(name => [name, null]);
    view.setQuery({ ...Object.fromEntries(stale), step }, { push: true });
    refresh();
    if (step && panel.getBoundingClientRect().top > innerHeight - 160) scrollBy({ top: panel.getBoundingClientRect().top - innerHeight / 2, behavior: 'smooth' });
  }
  view.root.append(h('.run-layout', card({}, picture), panel));
  return ({ summary, nodes, run, step }) => {
    if (step.name !== (view.query.get('step') ?? '')) return;
    patch(picture, graph(nodes, { live: true, ended: Boolean(summary.finishedAt), selected: step.name, choose, hrefOf: name => runHref(subject, { step: name }) }));
    const around = step.name.split('.').slice(0, -1).map((_, i, names) => names.slice(0, i + 1).join('.')).slice(-4);
    patch(top, step.name
      ? [around.length > 0 && h('nav.crumbs', { 'aria-label': 'Inside' }, around.map(name => h('span', button(name.split('.').at(-1), () => choose(name), { kind: 'link' })))),
        h('.row', h('h2', findNode(nodes, step.name)?.title ?? (step.name.split('.').at(-1).replace(/^\d+$/, 'Turn $&'))),
          badge(step.cachedFrom ? 'Cached' : step.state || 'Not reached'), h('.spacer'), button('', () => choose(''), { kind: 'quiet', icon: 'close', 'aria-label': 'Close the step' }))]
      : h('h2', 'This run'));
    patch(details, step.name ? stepDetails(step, summary, choose) : [
      values('Parameters', run.inputs), values('Outputs', run.outputs),
      run.culprit && h('p', 'It failed in ', button(run.culprit, () => choose(run.culprit), { kind: 'link' }), '.'),
      h('p.muted', 'Choose a step to see its inputs, logs and artifacts.'),
    ]);
    const of = { ...subject, step: step.name }, list = [
      { id: 'details', title: 'Details', render: part => part.root.append(details) },
      hasLogs(step) && { id: 'logs', title: 'Logs', render: part => showLogs(part, of) },
      step.kind === 'job' && step.object && { id: 'metrics', title: 'Metrics', render: part => showMetrics(part, of) },
      step.state === 'Succeeded' && { id: 'artifacts', title: 'Artifacts', render: part => showOutputs(part, of) },
    ].filter(Boolean);
    const key = [step.name, ...list.map(tab => tab.id)].join(' ');
    if (key === drawn) return;
    drawn = key;
    drawParts(part => part.root.append(step.name && list.length > 1 ? tabs(part, list, 'part') : details));
    reveal(picture);
  };
}

export function showRun(view) {
  const { namespace, name } = view.params, subject = { namespace, name, kind: 'PipelineRun' };
  const header = h('.stack', loading()), body = h('.stack');
  let latest, explained, draw = () => {};
  const drawHeader = () => patch(header, heading(latest.summary, explained, refresh), latest.trouble && note('waiting', h('p', sentence(latest.trouble))));
  function found(list) {
    explained = list.some(finding => finding.severity === 'error');
    drawHeader();
  }
  view.title(name);
  view.root.append(header, body);
  const refresh = view.poll(async () => {
    const first = !latest;
    latest = await view.get(path`/pipeline-runs/${namespace}/${name}`, { step: view.query.get('step') }).catch(error => {
      if (first) patch(header);
      throw error;
    });
    view.title(`${latest.summary.title || name} · ${latest.summary.state}`);
    drawHeader();
    if (!first) return draw(latest);
    body.append(findingsOf(view, subject, found), tabs(view, [
      { id: 'graph', title: 'Graph', render: part => { draw = showGraph(part, subject, refresh); draw(latest); } },
      { id: 'logs', title: 'Logs', render: part => showLogs(part, subject) },
      { id: 'outputs', title: 'Outputs', render: part => showOutputs(part, subject) },
      { id: 'manifest', title: 'Manifest', render: part => showManifest(part, subject) },
    ]));
  }, 1500);
}
