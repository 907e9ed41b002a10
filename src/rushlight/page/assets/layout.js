// Lays a graph out in layers, from top to bottom, in about linear time.
//
// The steps are Sugiyama's: rank the nodes, order each layer, place it, and route the edges. All the edges that leave
// from one point share one lane through the layers that they pass, so a mask that every layer reads is one line.

const [LAYER_GAP, NODE_GAP, LANE_GAP, PORT_GAP, STUB] = [22, 20, 16, 16, 16];
const MOST_LANE_SLOTS = 50_000; // Many long edges would take quadratic time. The longest are cut, and drawn as stubs.

const largest = (numbers, least = -Infinity) => numbers.reduce((a, b) => Math.max(a, b), least);
const smallest = (numbers, most = Infinity) => numbers.reduce((a, b) => Math.min(a, b), most);
const mean = (numbers) => numbers.reduce((a, b) => a + b) / numbers.length;
const sortedBy = (items, key) => [...items].sort((a, b) => key(a) - key(b));
const pairwise = (items) => items.slice(1).map((item, index) => [items[index], item]);

// A node, or one layer of a lane, which has no width. `x` is where its axis stands.
function slotAt(rank, { width = 0, height = 0, axis = width / 2 } = {}) {
  return { rank, width, height, axis, x: 0, place: 0, above: [], below: [] };
}

function leadTo(upper, lower) {
  upper.below.push(lower);
  lower.above.push(upper);
}

// A node is { width, height, axis }, and nodes in a chain line up by their axes.
// An edge is { source, target, from, to }, and runs from a lower number to a higher.
// `axis`, `from` and `to` are optional distances from a node's left side.
// The first `inputs` nodes are on top, and the last `outputs` at the bottom.
// Gives a box for each node, and each edge with its `points`.
function layOut(sizes, edges, inputs, outputs) {
  const nodes = ranksOf(sizes.length, edges, inputs, outputs).map((rank, node) => slotAt(rank, sizes[node]));
  const laneOf = lanesOf(nodes, edges);
  const layers = Array.from({ length: largest(nodes.map((node) => node.rank)) + 1 }, () => []);
  for (const slot of new Set([...nodes, ...[...new Set(laneOf.values())].flat()])) layers[slot.rank].push(slot);
  orderLayers(layers);
  placeLayers(layers);

  let top = 0;
  const bands = layers.map((layer) => {
    const band = { top, bottom: top + largest(layer.map((slot) => slot.height), 0) };
    const reach = largest(layer.flatMap((slot) => slot.below.map((lower) => Math.abs(slot.x - lower.x))), 0);
    top = band.bottom + LAYER_GAP + Math.min(Math.floor(reach / 10), 2 * LAYER_GAP); // Wide turns need room.
    return band;
  });
  const boxes = nodes.map(({ x, axis, rank, width, height }) => ({ x: x - axis, y: bands[rank].top, width, height }));
  return { boxes, routes: routesOf(nodes, laneOf, bands) };
}

// As high as each can stand, and then lower wherever that leaves its edges no longer in all.
function ranksOf(count, edges, inputs, outputs) {
  const [sources, targets] = [0, 1].map(() => Array.from({ length: count }, () => []));
  for (const { source, target } of edges) {
    sources[target].push(source);
    targets[source].push(target);
  }
  const ranks = new Array(count).fill(0);
  const end = count - outputs;
  const rankOf = (node) => ranks[node];
  for (let node = inputs; node < end; node++) ranks[node] = largest(sources[node].map(rankOf), inputs ? 0 : -1) + 1;
  ranks.fill(largest(ranks) + 1, end);
  for (let node = end - 1; node >= inputs; node--) {
    const canSink = targets[node].length > 0 && sources[node].length <= targets[node].length;
    if (canSink) ranks[node] = smallest(targets[node].map(rankOf)) - 1;
  }
  return ranks;
}

// Each edge's lane: its source, then a slot in each layer down to the one above the last reader.
function lanesOf(nodes, edges) {
  const layersPassed = ({ source, target }) => nodes[target].rank - nodes[source].rank - 1;
  const bundles = new Map();
  for (const edge of edges) {
    const start = `${edge.source} ${edge.from}`;
    if (!bundles.has(start)) bundles.set(start, { lane: [nodes[edge.source]], length: 0, edges: [] });
    const bundle = bundles.get(start);
    bundle.length = Math.max(bundle.length, layersPassed(edge));
    bundle.edges.push(edge);
  }
  let budget = MOST_LANE_SLOTS;
  for (const { lane, length } of sortedBy(bundles.values(), (bundle) => bundle.length)) {
    if ((budget -= length) < 0) break;
    while (lane.length <= length) lane.push(slotAt(lane.at(-1).rank + 1));
  }
  const laneOf = new Map();
  for (const { lane, edges } of bundles.values()) {
    for (const [upper, lower] of pairwise(lane)) leadTo(upper, lower);
    for (const edge of edges) {
      laneOf.set(edge, lane);
      if (layersPassed(edge) < lane.length) leadTo(lane[layersPassed(edge)], nodes[edge.target]);
    }
  }
  return laneOf;
}

// Sweeps down and up, sorting each layer by where its neighbours stand, which undoes most crossings.
function orderLayers(layers) {
  for (const side of ["above", "below", "above"]) {
    for (const layer of side === "above" ? layers : [...layers].reverse()) {
      const joined = layer.filter((slot) => slot[side].length);
      const pulls = new Map(joined.map((slot) => [slot, mean(slot[side].map((each) => each.place))]));
      const pulled = sortedBy(joined, (slot) => pulls.get(slot)).values();
      layer.forEach((slot, place) => {
        layer[place] = pulls.has(slot) ? pulled.next().value : slot;
        layer[place].place = place;
      });
    }
  }
}

// Stacks slots that are to stand in a straight line, lanes before nodes. No two columns cross.
function columnsOf(layers) {
  function middle(slot, neighbours) {
    const alike = sortedBy(neighbours.filter((each) => !each.width === !slot.width), (each) => each.place);
    return alike[(alike.length - 1) >> 1];
  }

  const columnOf = new Map(layers.flat().map((slot) => [slot, { slots: [slot], lefts: new Map(), rights: new Map() }]));
  const wanted = new Map(layers.flat().map((slot) => [slot, middle(slot, slot.above)]));
  for (const layer of layers) {
    const taken = [];
    for (const upper of sortedBy(layer, (slot) => Math.sign(slot.width))) {
      const lower = middle(upper, upper.below.filter((each) => wanted.get(each) === upper));
      if (!lower || taken.some(([a, b]) => a.place < upper.place !== b.place < lower.place)) continue;
      taken.push([upper, lower]);
      columnOf.get(upper).slots.push(lower);
      columnOf.set(lower, columnOf.get(upper));
    }
  }
  return columnOf;
}

// Packs the columns to the left, then lets each slide towards those that it is joined to.
function placeLayers(layers) {
  const columnOf = columnsOf(layers);
  for (const [a, b] of layers.flatMap(pairwise)) {
    const [left, right] = [columnOf.get(a), columnOf.get(b)];
    const distance = a.width - a.axis + (a.width || b.width ? NODE_GAP : LANE_GAP) + b.axis;
    const least = Math.max(distance, right.lefts.get(left) ?? 0);
    right.lefts.set(left, least);
    left.rights.set(right, least);
  }
  const leftmost = (column) => largest([...column.lefts].map(([left, distance]) => left.x + distance));
  const rightmost = (column) => smallest([...column.rights].map(([right, distance]) => right.x - distance));

  const waiting = new Map([...columnOf.values()].map((column) => [column, column.lefts.size]));
  const ordered = [...waiting.keys()].filter((column) => !column.lefts.size);
  for (const column of ordered) {
    column.x = Math.max(leftmost(column), 0);
    for (const right of column.rights.keys()) {
      waiting.set(right, waiting.get(right) - 1);
      if (!waiting.get(right)) ordered.push(right);
    }
  }
  const sweep = [...ordered].reverse().concat(ordered);
  for (const column of [sweep, sweep, sweep].flat()) {
    const joined = column.slots.flatMap((slot) => [...slot.above, ...slot.below]).map((each) => columnOf.get(each));
    const others = joined.filter((each) => each !== column).map((each) => each.x);
    if (others.length) column.x = Math.min(Math.max(Math.round(mean(others)), leftmost(column)), rightmost(column));
  }

  const margin = smallest([...columnOf].map(([slot, column]) => column.x - slot.axis));
  for (const [slot, column] of columnOf) slot.x = column.x - margin;
}

// Lines turn only between the bands that hold the layers, so none runs through a node.
// Each starts where the last one from the same lane left it.
function routesOf(nodes, laneOf, bands) {
  const arrivals = nodes.map(({ above }) => new Map(sortedBy(above, (slot) => slot.x).map((slot, at) => [slot, at])));
  const drawn = new Map();
  return sortedBy(laneOf, ([edge]) => nodes[edge.target].rank).map(([edge, lane]) => {
    const [source, target] = [nodes[edge.source], nodes[edge.target]];
    const [step, { top }] = [target.rank - source.rank - 1, bands[target.rank]];
    const isCut = step >= lane.length;
    const gap = Math.min(PORT_GAP, target.width / (target.above.length + 1));
    const spread = gap * (arrivals[edge.target].get(lane[step]) - (target.above.length - 1) / 2);
    const end = target.x - target.axis + (edge.to ?? (isCut ? PORT_GAP : target.axis + Math.round(spread)));
    if (isCut) return { ...edge, isCut, points: [[end, top - STUB], [end, top]] };

    const xOf = (slot) => (slot === source ? slot.x - slot.axis + (edge.from ?? slot.axis) : slot.x);
    const bottomOf = (slot) => [xOf(slot), bands[slot.rank].bottom];
    const slots = lane.slice(drawn.get(lane) ?? 0, step + 1);
    drawn.set(lane, step);
    const turns = pairwise(slots).filter(([upper, lower]) => xOf(upper) !== lower.x);
    const points = [
      slots[0] === source ? [xOf(source), bands[source.rank].top + source.height] : bottomOf(slots[0]),
      ...turns.flatMap(([upper, lower]) => [bottomOf(upper), [lower.x, bands[lower.rank].top]]),
      bottomOf(slots.at(-1)),
      [end, top],
    ];
    return { ...edge, isCut, points: points.filter(([, y], index) => y !== points[index - 1]?.[1]) };
  });
}
