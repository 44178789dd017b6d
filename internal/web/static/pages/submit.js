// Checks a manifest as it is typed, and submits it.
import { send, session, withQuery } from '../lib/api.js';
import { card, command, findings, pageHeader, problem } from '../lib/components.js';
import { toast } from '../lib/dialogs.js';
import { h, patch } from '../lib/dom.js';
import { commandLine, count, sentence } from '../lib/format.js';
import { field, form } from '../lib/forms.js';
import { icon } from '../lib/icons.js';
import { debounce } from '../lib/poll.js';
import { namespace, navigate, runHref } from '../lib/router.js';
import { placementFields, placementOf } from '../parts/placement.js';

const toneOf = ({ severity }) => (severity === 'error' ? 'tone-bad' : 'tone-waiting');
// A look at another page does not lose the text. It may hold secrets, so it is stored nowhere.
let draft = '';

/** A text area with numbered lines, and marks on those that have findings. */
function editor(changed) {
  const numbers = h('pre.line-numbers', { 'aria-hidden': true }), marks = h('.line-marks', { 'aria-hidden': true });
  const area = h('textarea', {
    id: 'manifest', 'aria-label': 'Manifest', 'aria-describedby': 'verdict', wrap: 'off', spellcheck: 'false', autocapitalize: 'off', required: true,
    placeholder: 'Paste a PyTorchJob, TFJob, TrainJob, Job, Experiment or compiled pipeline, or drop its file here.',
    oninput() { renumber(); changed(); }, onscroll: follow,
  });
  const element = h('.manifest-editor', marks, numbers, area);
  function follow() {
    element.style.setProperty('--scrolled', `${-area.scrollTop}px`);
  }
  function renumber() {
    numbers.textContent = area.value.split('\n').map((_, i) => i + 1).join('\n');
  }
  return {
    element, area,
    set(text) { area.value = text; renumber(); },
    mark(found) {
      const lines = area.value.split('\n'), byLine = Map.groupBy(found.filter(finding => finding.line > 0), finding => finding.line);
      patch(marks, [...byLine].map(([line, all]) => {
        const worst = all.find(finding => finding.severity === 'error') ?? all[0];
        return h('div', { key: line, class: toneOf(worst), 'data-line': line, style: { '--line-number': line, '--letters': lines[line - 1]?.length ?? 0 } }, h('span', sentence(worst.message)));
      }));
    },
    goTo(line) {
      const lines = area.value.split('\n'), start = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
      area.focus();
      area.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
      area.scrollTop = (line - 5) * parseFloat(getComputedStyle(area).lineHeight);
    },
  };
}

function verdict(found, holds) {
  const errors = found.filter(finding => finding.severity === 'error').length, warnings = found.length - errors;
  const words = [errors && count(errors, 'error'), warnings && count(warnings, 'warning')].filter(Boolean).join(' and ') || 'No findings';
  return [h('.row.verdict', { class: errors ? 'tone-bad' : warnings ? 'tone-waiting' : 'tone-good' }, icon(found.length ? 'alert' : 'check'), h('strong', words)),
    !errors && h('p.muted', holds.slice(0, 10).map(object => `${object.kind} ${object.name}`).join(', '), holds.length > 10 && ` and ${holds.length - 10} more`)];
}

async function render(view) {
  const status = h('div', { id: 'verdict', role: 'status' }), list = h('.stack.manifest-findings');
  const pause = debounce(() => check(), 400), text = editor(() => { draft = text.area.value; pause(); });
  let checks = 0, holds = [];

  function show(found) {
    text.mark(found);
    patch(status, verdict(found, holds));
    const items = findings(found);
    for (const [i, { line }] of found.entries()) {
      if (line > 0) items.children[i].querySelector('span.muted').replaceWith(h('button.button.link', { type: 'button', onclick: () => text.goTo(line) }, `line ${line}`));
    }
    patch(list, found.length > 0 && items);
  }
  /** A file goes as it is, and comes back as text: the server knows its encodings and packages. */
  async function check(file) {
    const turn = ++checks;
    if (!file && !text.area.value.trim()) {
      text.mark([]);
      patch(status, h('p.muted', 'What is wrong with the manifest shows here, and at its lines, as you type. In a terminal:'));
      return patch(list, command('trainyard check job.yaml'), command(commandLine('run job.yaml', namespace())));
    }
    try {
      const answer = await send('POST', withQuery('/check', { text: Boolean(file) }), file ?? new Blob([text.area.value]), view.signal);
      if (turn !== checks) return;
      if (file) {
        draft = answer.text ?? '';
        text.set(draft);
      }
      holds = answer.holds;
      show(answer.findings);
    } catch (error) {
      if (turn === checks && !view.signal.aborted) patch(list, problem(error));
    }
  }
  async function work(values) {
    const route = withQuery('/submit', { namespace: values.namespace.trim(), name: values.name, ...placementOf(values) });
    const { created, findings: found, warnings } = await send('POST', route, new Blob([text.area.value]));
    checks++;
    show(found);
    if (!created.length) throw new Error('Nothing was created. Correct the errors among the findings.');
    toast(`Created ${created.map(run => `${run.kind} ${run.name}`).join(', ')}.`, warnings);
    const runs = created.filter(object => object.kind !== 'Notebook');
    navigate(runs.length === 1 ? runHref(runs[0]) : runs.length ? '/runs' : '/notebooks');
  }
  function ondrop(event) {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    check(event.dataTransfer.files[0]);
  }

  const chooser = h('label.button.file-chooser', icon('file'), 'Choose a file', h('input.unseen', {
    id: 'manifest-file', type: 'file', onchange: ({ target }) => target.files[0] && check(target.files[0]).then(() => { target.value = ''; }),
  }));
  const placement = await placementFields(view);
  view.root.append(pageHeader({ title: 'Submit a manifest', actions: chooser }), form({ submit: 'Submit', work, id: 'submit' },
    h('.submit-layout', h('div', { ondrop, ondragover: event => event.preventDefault() }, text.element), h('.stack', status, list)),
    card({}, h('.stack',
      h('.fields',
        field({ label: 'Name', name: 'name', placeholder: 'Its own', maxlength: 63 }),
        field({ label: 'Namespace', name: 'namespace', value: namespace() === session.usualNamespace ? '' : namespace(), placeholder: `Its own, or ${session.usualNamespace}` })),
      placement))));
  text.set(draft);
  check();
}

export const routes = [{ path: '/submit', title: 'Submit', render }];
