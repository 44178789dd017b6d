import { download, fileURL } from '../lib/api.js';
import { button, card, empty, loading, note } from '../lib/components.js';
import { h, patch } from '../lib/dom.js';
import { bytes, count, sentence } from '../lib/format.js';
import { searchBox } from '../lib/forms.js';
import { icon } from '../lib/icons.js';
import { cellsOf } from './cells.js';
import { ask, queryOf, routeOf } from './subject.js';

const isImage = path => /\.(png|jpe?g|gif|webp|svg)$/i.test(path);
const isPage = path => /\.html?$/i.test(path);
const isText = path => /\.(txt|md|json|csv|ya?ml|log)$/i.test(path);
const isNotebook = path => /\.ipynb$/i.test(path);
const largestShown = 64 << 20;

async function preview(view, subject, { path, size }) {
  const route = routeOf(subject, '/outputs/file'), query = queryOf(subject, { path }), body = h('.stack.preview', { id: 'preview' }, loading());
  view.root.append(card({ title: path, actions: button('Download', () => download(route, query), { icon: 'download', id: 'download' }) }, body));
  const unshown = text => patch(body, empty({ title: 'No preview', text }));
  const cells = isNotebook(path) && size <= largestShown && cellsOf(await (await fetch(await fileURL(route, query), { signal: view.signal })).text());
  if (cells) return patch(body, cells);
  const { type, text, cut, binary } = await ask(view, subject, '/outputs/text', { path });
  if (binary) {
    unshown(`It is ${bytes(size)} of binary data.`);
  } else if (!type) {
    patch(body, text ? h('pre', { tabindex: 0 }, text) : h('p.muted', 'The file is empty.'), cut && h('p.muted.small', `This is the start of ${bytes(size)}. Download it to see the rest.`));
  } else if (size > largestShown) {
    unshown(`It is larger than ${bytes(largestShown)}. Download it to see it.`);
  } else if (type.startsWith('image/')) {
    body.replaceChildren(h('img', { src: await fileURL(route, query), alt: path, onerror: () => unshown('The browser cannot read it as an image.') }));
  } else {
    body.replaceChildren(h('iframe', { sandbox: 'allow-scripts', src: await fileURL(route, query), title: path }), h('p.muted.small', 'It runs in a sandbox, without the network or your credentials.'));
  }
}

export function showOutputs(view, subject) {
  const notes = h('.stack', loading()), sum = h('.row'), list = h('ul.files', { id: 'outputs', 'aria-label': 'Files' }), pane = h('div'), drawPane = view.outlet(pane);
  const changed = files => {
    view.setQuery({ files });
    refresh();
  };
  const browser = h('.stack', { hidden: true },
    h('.row', searchBox({ label: 'Filter files', id: 'file-filter', value: view.query.get('files'), changed }), h('.spacer'), sum), h('.file-browser', list, pane));
  view.root.append(notes, browser);
  let answer, shown;

  function draw() {
    const { files, matching, total, size, warnings, grows } = answer;
    const chosen = files.find(file => file.path === (view.query.get('file') ?? shown?.path))
      ?? [isNotebook, isImage, isPage, isText].map(test => files.find(file => test(file.path))).find(Boolean) ?? files[0];
    browser.hidden = !total;
    patch(notes, warnings.map(warning => note('waiting', sentence(warning))), !total && empty({
      title: grows ? 'No outputs yet' : 'No outputs',
      text: subject.kind === 'PipelineRun' ? 'They are the values and artifacts of the steps that have succeeded.' : 'They are what a script from trainyard run writes to TRAINYARD_OUTPUT_DIR or in its working folder.',
    }));
    patch(sum, h('span.muted', `${count(total, 'file')}, ${bytes(size)}`),
      total > 1 && button('Download all', () => download(routeOf(subject, '/outputs/archive'), queryOf(subject)), { icon: 'download', id: 'download-all' }));
    const choose = ({ path }) => {
      view.setQuery({ file: path });
      draw();
      if (pane.offsetTop > list.offsetTop) pane.scrollIntoView({ block: 'nearest' });
    };
    patch(list,
      files.map(file => h('li', { key: file.path },
        h('button', { type: 'button', 'aria-current': file === chosen, onclick: () => choose(file) }, icon('file'), h('span.name', file.path), h('span.muted.small', bytes(file.size))))),
      matching > files.length && h('li.muted.small', `And ${(matching - files.length).toLocaleString('en')} more. Filter to find them.`),
      !matching && h('li.muted.small', 'No file has that in its path.'));
    // An image is drawn again as it changes. A text or a page would lose its reader's place.
    if (chosen?.path !== shown?.path || (chosen && isImage(chosen.path) && chosen.size !== shown.size)) drawPane(part => chosen && preview(part, subject, chosen));
    shown = chosen;
  }

  const refresh = view.poll(async () => {
    answer = await ask(view, subject, '/outputs', { q: view.query.get('files') });
    draw();
    return answer.grows;
  }, 5000);
}
