import { card, copyButton, empty, loading } from '../lib/components.js';
import { h, patch } from '../lib/dom.js';
import { ask } from './subject.js';

/** Sets the keys of YAML apart. */
const coloured = yaml => yaml.split(/^(\s*(?:- )*[\w./-]+:(?= |$))/m).map((piece, i) => (i % 2 ? h('span.key', piece) : piece));

export function showManifest(view, subject) {
  patch(view.root, loading());
  view.poll(async () => {
    const { yaml } = await ask(view, subject, '/manifest');
    patch(view.root, yaml
      ? card({ title: 'As the API server has it', actions: copyButton(yaml, 'Copy the manifest') }, h('pre.manifest', { id: 'manifest', tabindex: 0 }, yaml.length < 200000 ? coloured(yaml) : yaml))
      : empty({ title: 'The manifest is gone', text: 'It was deleted with its object. Only the logs and files are kept.' }));
  }, 10000);
}
