// Draws a pipeline's outline.
import { toneOf } from '../../lib/components.js';
import { h, svg } from '../../lib/dom.js';
import { elapsed } from '../../lib/format.js';
import { layOut } from '../../lib/layers.js';

const leaf = { width: 184, height: 50 }, padding = 12, margin = 6, letterWidth = 7.3;
// A graph shrinks this far to fit, and then scrolls.
const leastScale = 0.75;
// A wider one has the whole row to itself.
const widestBeside = 660;
const marks = { good: 'M-3.5 0l2.5 2.5 4.5-5', bad: 'M-3-3l6 6M3-3l-6 6', neutral: 'M-3 0h6' };

function measure(nodes, ended) {
  const boxes = nodes.map(node => {
    const inner = node.nodes && measure(node.nodes, ended || Boolean(node.finishedAt));
    return { ...node, inner, ended, ...(inner ? { width: inner.width + 2 * padding, height: inner.height + leaf.height + padding } : leaf) };
  });
  return { boxes, ...layOut(boxes) };
}

const fit = (text, room) => (text.length * letterWidth > room ? `${text.slice(0, Math.floor(room / letterWidth) - 1)}…` : text);

function caption(node, live) {
  if (node.kind === 'loop' && node.turns) return `Turn ${node.turn} · ${node.done} of ${node.turns} done`;
  const nature = [node.kind === 'loop' && 'loop', node.conditional && 'if', node.handler && 'on exit', node.kind === 'graph' && !node.nodes && 'folded'];
  const words = live ? [node.cached ? 'Cached' : node.state || (node.ended ? 'Not run' : 'Waiting'), !node.cached && node.startedAt && node.state !== 'Suspended' && elapsed(node)] : [];
  return [...words, ...nature].filter(Boolean).join(' · ') || (node.kind === 'graph' ? 'pipeline' : 'step');
}

const curve = points => points.map(([x, y], i) => {
  const [fromX, fromY] = points[i - 1] ?? [], middle = (fromY + y) / 2;
  return i ? `C${fromX} ${middle} ${x} ${middle} ${x} ${y}` : `M${x} ${y}`;
}).join('');

function drawLevel({ boxes, edges }, options) {
  return [
    edges.map(({ from, to, points }) => svg('path.edge', {
      key: `${from.name}>${to.name}`, class: options.live && !to.state && 'ahead', d: `${curve(points)}m-4-6l4 6 4-6`,
    })),
    boxes.map(box => drawNode(box, options)),
  ];
}

function drawNode(box, options) {
  const { live, selected, hrefOf, choose } = options, tone = toneOf(box.state), inset = live ? 36 : 14;
  const chosen = selected === box.name || (box.kind === 'loop' && selected === `${box.name}.${box.turn}` && box.nodes?.[0]?.name !== selected);
  function onclick(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    choose(selected === box.name ? '' : box.name);
  }
  const face = [
    svg('title', box.title === box.name ? box.name : `${box.title} (${box.name})`),
    svg('rect.face', { width: box.width, height: leaf.height - (box.inner ? 6 : 0), rx: 8 }),
    live && svg('g.mark', { transform: 'translate(19 24)' }, svg('circle', { r: 8 }), box.state && marks[tone] && svg('path', { d: marks[tone] })),
    svg('text.name', { x: inset, y: 21 }, fit(box.title, box.width - inset - 6)),
    svg('text.caption', { x: inset, y: 37 }, fit(caption(box, live), (box.width - inset) * 1.2)),
  ];
  return svg('g.node', {
    key: box.name, transform: `translate(${box.x} ${box.y})`,
    class: `tone-${tone} ${box.inner ? 'group' : 'leaf'} ${live && !box.state ? 'ahead' : ''} ${box.conditional ? 'conditional' : ''} ${chosen ? 'chosen' : ''}`,
  },
  box.inner && svg('rect.hull', { width: box.width, height: box.height, rx: 12 }),
  svg('a', { href: hrefOf(box.name), 'data-step': box.name, 'aria-label': `${box.title}: ${caption(box, live)}`, 'aria-current': chosen || null, onclick }, face),
  box.inner && svg('g.inside', { transform: `translate(${padding} ${leaf.height})` }, drawLevel(box.inner, options)));
}

/** The arrows move to the nearest step in their direction. */
function onkeydown(event) {
  const way = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  if (!way || event.altKey || !event.target.matches('a')) return;
  const middle = link => {
    const { x, y, width, height } = link.getBoundingClientRect();
    return [x + width / 2, y + height / 2];
  };
  const [x, y] = middle(event.target);
  const [nearest] = [...event.currentTarget.querySelectorAll('a')].map(link => {
    const [toX, toY] = middle(link);
    return { link, along: (toX - x) * way[0] + (toY - y) * way[1], across: Math.abs((toX - x) * way[1] + (toY - y) * way[0]) };
  }).filter(({ along }) => along > 8).sort((a, b) => a.along + 2 * a.across - b.along - 2 * b.across);
  event.preventDefault();
  nearest?.link.focus();
}

/** Options are live, which shows states; ended; selected; hrefOf(step); and choose(step), where '' is none. */
export function graph(nodes, options) {
  const level = measure(nodes, options.ended), width = level.width + 2 * margin, height = level.height + 2 * margin;
  return h('.graph', { id: 'graph', class: width > widestBeside && 'wide' }, svg('svg', {
    viewBox: `${-margin} ${-margin} ${width} ${height}`, role: 'group', 'aria-label': 'Steps', onkeydown,
    style: { 'max-width': `${width}px`, 'min-width': `${width * leastScale}px` },
  }, drawLevel(level, options)));
}

/** Scrolls a graph sideways to its selected step, and leaves the page where it is. */
export function reveal(parent) {
  const box = parent.querySelector('.graph'), step = box.querySelector('[aria-current]')?.getBoundingClientRect(), room = box.getBoundingClientRect();
  if (step && (step.left < room.left || step.right > room.right)) box.scrollLeft += step.left - room.left - Math.max(16, (room.width - step.width) / 2);
}

/** Finds a node at any depth. */
export const findNode = (nodes = [], name) => nodes.reduce((found, node) => found ?? (node.name === name ? node : findNode(node.nodes, name)), undefined);
