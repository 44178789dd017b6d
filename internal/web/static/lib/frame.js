// What surrounds every page.
import { get, session } from './api.js';
import { h, patch } from './dom.js';
import { select } from './forms.js';
import { icon } from './icons.js';
import { chooseNamespace, href, namespace } from './router.js';

const sections = { runs: 'Runs', pipelines: 'Pipelines', tuning: 'Tuning', gpus: 'GPUs', notebooks: 'Notebooks', models: 'Models', submit: 'Submit' };
const themes = ['system', 'light', 'dark'];

function themeButton() {
  const { dataset } = document.documentElement, label = h('span', `Theme: ${dataset.theme}`);
  function onclick() {
    dataset.theme = themes[(themes.indexOf(dataset.theme) + 1) % themes.length];
    localStorage.setItem('trainyard.theme', dataset.theme);
    label.textContent = `Theme: ${dataset.theme}`;
  }
  return h('button.button.quiet.theme', { id: 'theme', type: 'button', onclick }, icon('theme'), label);
}

export function frame() {
  const main = h('main', { id: 'main', tabindex: -1 }), links = h('nav.sections', { 'aria-label': 'Sections' }), picker = h('.picker');
  let names, leaveTo;

  function drawPicker() {
    const choose = name => chooseNamespace(name.trim(), leaveTo);
    const offered = names && [...new Set([...names, namespace()])].filter(name => name && (!name.startsWith('kube-') || name === namespace()));
    patch(picker, h('label', { for: 'namespace' }, 'Namespace'), offered
      ? select([['', 'All namespaces'], ...offered], { id: 'namespace', value: namespace(), onchange: event => choose(event.target.value) })
      : h('input', { id: 'namespace', placeholder: 'All namespaces', spellcheck: 'false', onchange: event => choose(event.target.value) }));
    picker.lastChild.value = namespace();
  }

  function refresh(section, aboutOneThing) {
    leaveTo = aboutOneThing && (section in sections ? section : 'runs');
    patch(links, Object.entries(sections).map(([id, title]) =>
      h('a', { href: href(`/${id}`), id: `nav-${id}`, 'aria-current': id === section ? 'page' : null }, icon(id), title)));
    drawPicker();
    // A person who may not list them types theirs, and the page reports a target that is down.
    if (names !== null) get('/namespaces').then(list => { names = list; if (list) drawPicker(); }, () => {});
  }

  const root = h('.frame',
    h('button.button.skip', { type: 'button', onclick: () => main.focus() }, 'Skip to the content'),
    h('aside.sidebar',
      h('a.brand', { href: '#/runs' }, h('img', { src: '/ui/static/icon.svg', alt: '' }), h('span', 'Trainyard', h('small', { id: 'target' }, session.target))),
      picker, links, themeButton()),
    main,
    h('.toasts', { id: 'toasts', 'aria-live': 'polite' }));
  return { root, main, refresh };
}
