// Arranges a graph with some of its groups open. An item is a card or a group, and spans the cards from start to end.
//
// An open module is a frame. It is laid out by itself, with a port for each value that crosses its border, and is then
// one node of what is around it. An open range has no frame.

const FRAME_PADDING = 12;
const PORT = { width: 2, height: 0 };
const LEGIBLE_ZOOM = 0.75;
const MOST_IN_OVERVIEW = 100; // No more cards than this can be read at once.

const isGroup = (item) => item.groups !== undefined;
const isFrame = (item, open) => open.has(item) && item.module !== null;
const holds = (item, card) => item.start <= card && card < item.end;

// The items directly inside a group, or inside the whole graph.
function itemsIn({ groups, start, end }, graph) {
  const groupAt = new Map(groups.map((group) => [group.start, group]));
  const items = [];
  for (let at = start; at < end; at = items.at(-1).end) items.push(groupAt.get(at) ?? graph.cards[at]);
  return items;
}

function unfolded(group, graph, isUnfolded) {
  return itemsIn(group, graph).flatMap((item) => (isUnfolded(item) ? unfolded(item, graph, isUnfolded) : [item]));
}

// For each card that the items span, the item that holds it.
function holders(items) {
  const holderOf = new Map();
  for (const item of items) for (let card = item.start; card < item.end; card++) holderOf.set(card, item);
  return holderOf;
}

// Gives { width, height, shapes, routes }. A shape is an item and its box. A route carries the `value` of an item.
function sceneOf(graph, open) {
  const shownFor = holders(unfolded(graph, graph, (item) => open.has(item)));

  function closed(item) {
    item.face ??= isGroup(item) ? groupFace(item, graph) : cardFace(item);
    return (item.size ??= sizeOf(item.face));
  }

  function arranged(group) {
    const items = unfolded(group, graph, (item) => open.has(item) && !isFrame(item, open));
    const nodes = new Map(items.map((item) => [item, isFrame(item, open) ? framed(item) : closed(item)]));
    const holderOf = holders(items);
    const [inlets, outlets, links] = [new Map(), new Map(), []];
    const portFor = (ports, value) => ports.get(value) ?? ports.set(value, { ...PORT }).get(value);
    for (const [card, item] of holderOf) {
      for (const source of graph.cards[card].sources.filter((each) => !holds(item, each))) {
        const value = shownFor.get(source);
        links.push([nodes.get(holderOf.get(source)) ?? portFor(inlets, value), nodes.get(item), value]);
      }
      const value = shownFor.get(card);
      if (graph.cards[card].readers.at(-1) >= group.end) links.push([nodes.get(item), portFor(outlets, value), value]);
    }

    const sizes = [...inlets.values(), ...nodes.values(), ...outlets.values()];
    const numberOf = new Map(sizes.map((node, number) => [node, number]));
    const edges = new Map();
    for (const [upper, lower, value] of links) {
      const [source, target] = [numberOf.get(upper), numberOf.get(lower)];
      const [from, to] = [upper.outlets?.get(value), lower.inlets?.get(value)];
      const hasArrow = to === undefined && lower.height > 0;
      edges.set(`${source} ${target} ${value.start}`, { source, target, from, to, value, hasArrow });
    }
    const ends = group === graph ? [items.findIndex((item) => !isInput(item)), 1] : [inlets.size, outlets.size];
    const { boxes, routes } = layOut(sizes, [...edges.values()], ...ends);
    const boxOf = (node) => boxes[numberOf.get(node)];
    const xs = [...boxes.map((box) => box.x + box.width), ...routes.flatMap(({ points }) => points.map(([x]) => x))];
    return {
      width: largest(xs),
      height: largest(boxes.map((box) => box.y + box.height)),
      parts: [...nodes].map(([item, node]) => ({ item, node, box: boxOf(node) })),
      ports: [inlets, outlets].map((ports) => [...ports].map(([value, port]) => [value, boxOf(port).x + 1])),
      routes,
    };
  }

  function framed(group) {
    const inside = arranged(group);
    const padded = (ports) => new Map(ports.map(([value, x]) => [value, x + FRAME_PADDING]));
    const [inlets, outlets] = inside.ports.map(padded);
    const width = Math.max(inside.width, widthOf([["", `− ${shortened(group.label)}`]])) + 2 * FRAME_PADDING;
    const top = inlets.size ? 0 : LAYER_GAP; // The label needs the gap that follows the inlets.
    const height = top + inside.height + (outlets.size ? 0 : FRAME_PADDING);
    return { width, height, axis: [...inlets.values(), ...outlets.values()].at(-1), inside, top, inlets, outlets };
  }

  const whole = arranged(graph);
  const scene = { width: whole.width, height: whole.height, shapes: [], routes: [], shownFor };
  (function place({ parts, routes }, left, top) {
    for (const each of routes) scene.routes.push({ ...each, points: each.points.map(([x, y]) => [x + left, y + top]) });
    for (const { item, node, box } of parts) {
      scene.shapes.push({ item, box: { ...box, x: box.x + left, y: box.y + top } });
      if (node.inside) place(node.inside, box.x + left + FRAME_PADDING, box.y + top + node.top);
    }
  })(whole, 0, 0);
  return scene;
}

// The groups to open so that the whole graph fits and can be read. A minor part is not worth smaller text.
// Neighbours of one class, such as a network's stages, open together or not at all.
function overviewOf(graph, zoomToFit) {
  function batchesIn({ groups }) {
    const kindOf = ({ module }) => (module === null ? "range" : modules.get(module).cls || module.replace(/\d+$/, ""));
    return [...new Set(groups.map(kindOf))].map((kind) => groups.filter((group) => kindOf(group) === kind));
  }

  let open = new Set();
  for (let batches = batchesIn(graph); batches.length; ) {
    batches = sortedBy(batches, ([{ start, end }]) => end - start);
    const batch = batches.pop();
    const tried = new Set([...open, ...batch]);
    const isFew = unfolded(graph, graph, (item) => tried.has(item)).length <= MOST_IN_OVERVIEW;
    const isMinor = batch.reduce((sum, { start, end }) => sum + end - start, 0) < graph.end / 4;
    if (!isFew || zoomToFit(sceneOf(graph, tried)) < (isMinor ? 1 : LEGIBLE_ZOOM)) continue;
    open = tried;
    batches.push(...batchesIn({ groups: batch.flatMap((group) => group.groups) }));
  }
  return open;
}

// Ranges are there to make a graph fit. Whoever opens a module wants to see its parts.
const withRanges = (group) => [group, ...group.groups.filter((each) => each.module === null).flatMap(withRanges)];
