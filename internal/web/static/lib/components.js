// The parts that pages share. All but tabs are free of state, so patch may redraw them.
import { toast } from './dialogs.js';
import { h } from './dom.js';
import { sentence } from './format.js';
import { icon } from './icons.js';

const tones = {
  Running: 'active', Succeeded: 'good', Ready: 'good', Cached: 'good', Failed: 'bad',
  Queued: 'waiting', Starting: 'waiting', Pending: 'waiting', Restarting: 'waiting', Terminating: 'waiting',
};

/** One of active, good, bad, waiting and neutral. An element with the class tone-good has its colour in --tone. */
export const toneOf = state => tones[state] ?? 'neutral';

export const badge = (state, tone = toneOf(state)) => h('span.badge', { class: `tone-${tone}` }, state);

/** A page's heading. Crumbs are [text, address] pairs. */
export function pageHeader({ title, crumbs = [], beside, subtitle, actions }) {
  return h('header.page-header',
    h('.page-heading',
      crumbs.length > 0 && h('nav.crumbs', { 'aria-label': 'Breadcrumb' }, crumbs.map(([text, href]) => (href ? h('a', { href }, text) : h('span', text)))),
      h('.row', h('h1', title), beside),
      subtitle && h('p.muted', subtitle)),
    actions && h('.row', actions));
}

/** A titled box. A table in it reaches its edges. */
export const card = ({ title, actions, id }, ...children) =>
  h('section.card', { id }, (title || actions) && h('header', h('h2', title), actions && h('.row', actions)), children);

/** A button that is busy while its work lasts, and shows its failure. Kind is primary, danger or quiet. */
export function button(label, work, { kind, icon: name, ...attributes } = {}) {
  async function onclick(event) {
    const self = event.currentTarget;
    if (self.hasAttribute('aria-busy')) return;
    self.setAttribute('aria-busy', 'true');
    try {
      await work(event);
    } catch (error) {
      if (error.name !== 'AbortError') toast(error);
    }
    self.removeAttribute('aria-busy');
  }
  return h('button.button', { type: 'button', class: kind, onclick, ...attributes }, name && icon(name), label);
}

/** Columns are {title, cell(row), class}; the classes are number, wide, tight and optional, which a phone hides. */
export function table({ label, columns, rows, key, id }) {
  return h('.table-scroll', h('table', { id, 'aria-label': label },
    h('thead', h('tr', columns.map(column => h('th', { scope: 'col', class: column.class }, column.title)))),
    h('tbody', rows.map((row, i) => h('tr', { key: key ? key(row) : i }, columns.map(column => h('td', { class: column.class }, [column.cell(row)])))))));
}

/** Pairs of a label and a value. Those without a value are left out. */
export const facts = pairs => h('dl.facts', pairs.filter(([, value]) => value || value === 0).map(([label, value]) => h('div', { key: label, class: value.length > 20 && 'long' }, h('dt', label), h('dd', value))));

export const copyButton = (text, label = 'Copy') =>
  button('', async () => { await navigator.clipboard.writeText(text); toast('Copied.'); }, { kind: 'quiet', icon: 'copy', 'aria-label': label, title: label });

/** A command to type. */
export const command = text => h('.command', h('code', text), copyButton(text, 'Copy the command'));

/** What stands where there is nothing yet. */
export const empty = ({ title, text, command: line, action }) => h('.empty', h('h2', title), text && h('p.muted', text), line && command(line), action);

export const loading = () => h('p.loading.muted', { role: 'status' }, 'Loading…');

export const note = (tone, ...children) => h('.note', { class: `tone-${tone}` }, children);

/** A failure. One for lack of rights says so first. */
export function problem(error) {
  const refused = error.status === 403;
  return h('.note.problem', { role: 'alert', class: refused ? 'tone-waiting refused' : 'tone-bad' }, icon(refused ? 'lock' : 'alert'),
    h('div', refused && h('strong', 'You are not allowed to do this'), h('p', sentence(error.message))));
}

/** Findings, as why and check give them. */
export function findings(list) {
  return h('ul.findings', { 'aria-label': 'Findings' }, list.map((finding, i) =>
    h('li.finding', { key: `${finding.id} ${i}`, class: `tone-${{ error: 'bad', warning: 'waiting' }[finding.severity] ?? 'active'}` },
      h('.row', h('span.severity', finding.severity), h('code.muted', finding.id), finding.line > 0 && h('span.muted', `line ${finding.line}`)),
      h('p.message', sentence(finding.message)),
      finding.evidence && h('pre', { tabindex: 0 }, finding.evidence),
      finding.fix && fix(finding.fix))));
}

/** A fix's indented lines are code. */
const fix = text => text.split(/((?:\n {2,}.*)+)/).map((part, i) => (i % 2
  ? h('pre', { tabindex: 0 }, part.replaceAll(part.match(/^\n +/)[0], '\n').slice(1))
  : part && h('p.fix', i === 0 && h('strong', 'Fix '), part.trim())));

/** Tabs are {id, title, render(view)}. The chosen one is in the address, and only it is drawn and polls. */
export function tabs(view, list, parameter = 'tab') {
  const panel = h('div', { role: 'tabpanel' }), draw = view.outlet(panel);
  const buttons = list.map((tab, i) => h('button', { type: 'button', role: 'tab', id: `${parameter}-${tab.id}`, onclick: () => choose(i) }, tab.title));
  function select(i) {
    buttons.forEach((element, j) => {
      element.setAttribute('aria-selected', i === j);
      element.tabIndex = i === j ? 0 : -1;
    });
    panel.setAttribute('aria-labelledby', buttons[i].id);
    draw(list[i].render);
  }
  function choose(i) {
    view.setQuery({ [parameter]: i ? list[i].id : '' }, { push: true });
    buttons[i].focus();
    select(i);
  }
  function onkeydown(event) {
    const at = buttons.indexOf(event.target), to = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: -1 }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    choose((to + list.length) % list.length);
  }
  select(Math.max(0, list.findIndex(tab => tab.id === view.query.get(parameter))));
  return h('.stack', h('.tabs', { role: 'tablist', onkeydown }, buttons), panel);
}
