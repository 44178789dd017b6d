// Lays a graph out in layers, from the top down.

const gapX = 22, gapY = 38, laneWidth = 2;

/**
 * Boxes are {name, after, width, height}, each after those that it names. They get an x and a y.
 * Returns the whole's width and height, and its edges as {from, to, points}, whose segments are all steep.
 */
export function layOut(boxes) {
  const byName = new Map(), layers = [], edges = [];
  const enter = (item, depth) => {
    layers[depth] ??= [];
    layers[depth].push(Object.assign(item, { depth }));
    return item;
  };
  for (const box of boxes) {
    const before = box.after.map(name => byName.get(name)).filter(Boolean);
    const depth = Math.max(-1, ...before.map(other => other.depth)) + 1;
    // An edge that passes a layer gets a lane there, so that it crosses no box.
    box.above = before.map(from => {
      const lanes = [];
      for (let i = from.depth + 1; i < depth; i++) lanes.push(enter({ width: laneWidth, height: 0, above: [lanes.at(-1) ?? from] }, i));
      edges.push({ from, to: box, lanes });
      return lanes.at(-1) ?? from;
    });
    byName.set(box.name, enter(box, depth));
  }

  let y = 0;
  for (const layer of layers) {
    place(layer);
    const height = Math.max(...layer.map(item => item.height));
    for (const item of layer) Object.assign(item, { y, bottom: y + height });
    y += height + gapY;
  }
  const all = layers.flat(), left = all.reduce((least, item) => Math.min(least, item.x), Infinity);
  for (const item of all) item.x -= left;
  for (const edge of edges) {
    const { from, to, lanes } = edge;
    edge.points = [[centre(from), from.y + from.height], [centre(from), from.bottom],
      ...lanes.flatMap(lane => [[centre(lane), lane.y], [centre(lane), lane.bottom]]), [centre(to), to.y]];
  }
  return { width: all.reduce((most, item) => Math.max(most, item.x + item.width), 0), height: Math.max(0, y - gapY), edges };
}

const centre = item => item.x + item.width / 2;
const mean = values => values.reduce((sum, value) => sum + value, 0) / values.length;

/** Puts each item below those that it follows. Those that would overlap move apart as a block. */
function place(layer) {
  for (const item of layer) item.wanted = item.above.length ? mean(item.above.map(centre)) : 0;
  const blocks = [];
  for (const item of layer.sort((a, b) => a.wanted - b.wanted)) {
    let block = { items: [item], width: item.width, x: item.wanted - item.width / 2 };
    while (blocks.length && blocks.at(-1).x + blocks.at(-1).width + gapX > block.x) {
      const last = blocks.pop(), items = [...last.items, ...block.items];
      const x = (last.x * last.items.length + (block.x - last.width - gapX) * block.items.length) / items.length;
      block = { items, width: last.width + gapX + block.width, x };
    }
    blocks.push(block);
  }
  for (let { x, items } of blocks) {
    for (const item of items) {
      item.x = x;
      x += item.width + gapX;
    }
  }
}
