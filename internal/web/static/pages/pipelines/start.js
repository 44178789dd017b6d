// The form that starts an uploaded pipeline, once or on a schedule.
import { post } from '../../lib/api.js';
import { card, findings, pageHeader } from '../../lib/components.js';
import { toast } from '../../lib/dialogs.js';
import { h, patch } from '../../lib/dom.js';
import { field, form } from '../../lib/forms.js';
import { href, navigate, redirect, runHref } from '../../lib/router.js';
import { placementFields, placementOf } from '../../parts/placement.js';
import { readPipeline, versionOptions, versionRoute } from './pipeline.js';
import { pipelineHref, scheduleHref } from './shared.js';

const hints = { integer: 'A whole number', number: 'A number', list: 'A list, in JSON', object: 'An object, in JSON', artifact: 'An artifact’s URI, such as model://NAME', string: 'Text', boolean: 'True or false' };
// As for trainyard schedule.
const keptRuns = 100;

function parameterField({ name, type, required, default: value, choices }) {
  const common = { label: name, name: `param-${name}`, required, value: value ?? '', hint: `${hints[type]}${required ? ', required' : value === null ? ', optional' : ''}` };
  const offered = choices ?? (type === 'boolean' && (/^[TF]/.test(value) ? ['True', 'False'] : ['true', 'false']));
  if (offered) return field({ ...common, options: [...new Set([value ?? '', ...offered])] });
  return field({ ...common, ...(['list', 'object'].includes(type) || value?.includes('\n') ? { type: 'textarea', rows: 2 } : {}) });
}

/** An empty field is no value, unless it is text that had some. One that is unchanged is left to the pipeline. */
function argumentsOf(parameters, values) {
  const given = parameters.map(parameter => [parameter, values[`param-${parameter.name}`].replaceAll('\r\n', '\n')]);
  return Object.fromEntries(given.filter(([{ default: usual, type }, text]) => text !== (usual ?? '') && (text || type === 'string')).map(([{ name }, text]) => [name, text]));
}

function timingFields(repeat) {
  if (!repeat) return [];
  const hint = 'A parameter may hold [[ScheduledTime]], [[CurrentTime]], [[Index]] and [[RunUUID]].';
  return [h('.fields', repeat === 'cron'
    ? [field({ label: 'Cron expression', name: 'cron', required: true, value: '30 2 * * *', hint: 'Minute, hour, day, month, weekday' }),
      field({ label: 'Time zone', name: 'timeZone', value: Intl.DateTimeFormat().resolvedOptions().timeZone })]
    : [field({ label: 'Every', name: 'every', type: 'number', required: true, min: 1, max: 10000, value: 6 }),
      field({ label: 'Unit', name: 'unit', options: [['60', 'minutes'], ['3600', 'hours'], ['86400', 'days']], value: '3600' })],
  field({ label: 'Runs at once', name: 'concurrency', type: 'number', required: true, min: 1, max: 100, value: 1 })),
  field({ label: 'Make a run for every time that was missed', name: 'catchUp', type: 'checkbox' }), h('p.muted.small', hint)];
}

const scheduleOf = ({ repeat, cron, timeZone, every, unit, concurrency, catchUp }) => (repeat
  ? { cron, timeZone: timeZone?.trim(), intervalSeconds: every && every * unit, maxConcurrency: Number(concurrency), catchUp: Boolean(catchUp), keep: keptRuns } : null);

export async function showStart(view) {
  const { pipeline, version } = await readPipeline(view);
  if (!version) return redirect(pipelineHref(pipeline));
  const [{ parameters }, placement] = await Promise.all([view.get(versionRoute(version)), placementFields(view)]);
  const timing = h('.stack'), refusals = h('.stack');
  async function work(values) {
    patch(refusals);
    const { created: [made], findings: found, warnings } = await post(`${versionRoute(version)}/start`, {
      name: values.name, parameters: argumentsOf(parameters, values), noCache: !values.cache, schedule: scheduleOf(values), ...placementOf(values),
    });
    if (made && warnings.length) toast(`Created ${made.name}.`, warnings);
    if (made) navigate(values.repeat ? scheduleHref(made) : runHref(made));
    else patch(refusals, h('div', { role: 'alert' }, findings(found.filter(finding => finding.severity === 'error'))));
  }
  function chooseTiming(repeat) {
    view.setQuery({ repeat });
    timing.replaceChildren(...timingFields(repeat));
    element.elements.repeat.value = repeat;
    element.elements.cache.checked = !repeat; // the cache cannot tell that data elsewhere has changed
    element.querySelector('[type=submit]').textContent = repeat ? 'Create schedule' : 'Start run';
  }
  const element = form({ submit: 'Start run', work, id: 'start', beside: h('a.button', { href: pipelineHref(pipeline, { version: version.name }) }, 'Cancel') },
    card({ title: 'Parameters' }, parameters.length ? h('.grid', { style: { '--column': '240px' } }, parameters.map(parameterField)) : h('p.muted', 'It takes none.')),
    card({ title: 'Run' }, h('.stack',
      h('.fields',
        field({ label: 'Name', name: 'name', placeholder: 'Chosen for you', pattern: '[a-z0-9]([\\-a-z0-9]*[a-z0-9])?', maxlength: 63, title: 'Lower-case letters, digits and dashes' }),
        field({ label: 'Version', name: 'version', options: versionOptions(pipeline), value: version.name, onchange: event => redirect(location.hash.split('?')[0].slice(1), { version: event.target.value, repeat: view.query.get('repeat') }) }),
        field({ label: 'Repeat', name: 'repeat', options: [['', 'No, run it once'], ['every', 'At an interval'], ['cron', 'By a cron expression']], onchange: event => chooseTiming(event.target.value) })),
      timing, field({ label: 'Take steps’ results from the cache', name: 'cache', type: 'checkbox' }), placement)),
    refusals);
  chooseTiming(['every', 'cron'].find(repeat => repeat === view.query.get('repeat')) ?? '');
  view.root.append(pageHeader({ title: `Start ${pipeline.title}`, crumbs: [['Pipelines', href('/pipelines')], [pipeline.namespace], [pipeline.title, pipelineHref(pipeline)]] }), h('.start-form', element));
}
