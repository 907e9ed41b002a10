// The middle panel. Python has laid each graph out; only the part near the view is made into elements.

const MARGIN = 36;
const SMALLEST_ZOOM = 0.15;
const viewport = byId("viewport");
const canvas = byId("canvas");
const svgElement = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
const views = new Map(); // where each graph was left
let drawing = null;

function cardElement(card, index) {
  const [x, y, width, height] = card.box;
  const textElement = (text) => text && element("span", {}, text);
  const lineElement = (line) => element("div", { class: "line" }, line.map(textElement));
  const made = element(
    "div",
    { class: `card ${card.kind}`, style: `left: ${x}px; top: ${y}px; width: ${width}px; height: ${height}px` },
    element("div", { class: "title" }, card.title),
    card.lines.map(lineElement),
    element("div", {}, card.type),
    card.links.length > 0 &&
      element("a", { class: "open", href: address({ graph: card.links[0] }), title: "Open" }, "→"),
  );
  made.onclick = (event) => event.target.closest("a") || selectCard(index);
  made.ondblclick = () => openCard(card);
  return made;
}

function edgeElement([, , points, isCut]) {
  const curves = points.slice(1).map(([x, y], index) => {
    const [fromX, fromY] = points[index];
    const middle = (fromY + y) / 2 - 3;
    return x === fromX ? `V${y}` : `C${fromX},${middle} ${x},${middle - 4} ${x},${y}`;
  });
  const path = svgElement("path");
  path.setAttribute("d", `M${points[0]} ${curves.join(" ")} m-3.5,-6 l3.5,5.5 l3.5,-5.5`);
  path.classList.toggle("cut", isCut);
  return path;
}

function bounds(points) {
  const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
  const [least, most] = [Math.min, Math.max].map((pick) => (values) => values.reduce((a, b) => pick(a, b)));
  return [least(xs), least(ys), most(xs) - least(xs), most(ys) - least(ys)];
}

function drawVisible() {
  const { graph, zoom, cards, edges, edgeBoxes, svg } = drawing;
  const [across, down] = [viewport.clientWidth / zoom, viewport.clientHeight / zoom];
  const [left, top] = [viewport.scrollLeft / zoom - across, viewport.scrollTop / zoom - down];
  const isNear = ([x, y, width, height]) =>
    x < left + 3 * across && x + width > left && y < top + 3 * down && y + height > top;
  graph.cards.forEach((card, index) => {
    if (!cards.has(index) && isNear(card.box)) cards.set(index, canvas.appendChild(cardElement(card, index)));
  });
  graph.edges.forEach((edge, index) => {
    if (!edges.has(index) && isNear(edgeBoxes[index])) edges.set(index, svg.appendChild(edgeElement(edge)));
  });
  highlight();
}

// The edges from one card share a lane, so a value that the selected card reads is lit wherever it goes.
function highlight() {
  const { graph, place, cards, edges } = drawing;
  const lit = new Set([place.card, ...(graph.cards[place.card]?.arguments.map((each) => each.card) ?? [])]);
  for (const [index, path] of edges) path.classList.toggle("lit", lit.has(graph.edges[index][0]));
  for (const [index, made] of cards) {
    made.classList.toggle("selected", index === place.card);
    made.classList.toggle("outside", !isWithin(graph.cards[index].module, place.module));
  }
}

// Keeps the point of the view at (x, y) where it is.
function zoomTo(wanted, x = viewport.clientWidth / 2, y = viewport.clientHeight / 2) {
  const zoom = Math.min(Math.max(wanted, SMALLEST_ZOOM), 2);
  const sheet = byId("sheet");
  const gutter = Math.max(viewport.clientWidth - sheet.offsetWidth, 0) / 2;
  const [left, top] = [viewport.scrollLeft + x - gutter, viewport.scrollTop + y].map(
    (each) => (each * zoom) / drawing.zoom,
  );
  drawing.zoom = zoom;
  sheet.style.cssText = `width: ${drawing.width * zoom}px; height: ${drawing.height * zoom}px`;
  canvas.style.transform = `scale(${zoom}) translate(${MARGIN}px, ${MARGIN}px)`;
  viewport.scrollTo(left - x, top - y);
  drawVisible();
}

const fittingZoom = () => Math.min(viewport.clientWidth / drawing.width, viewport.clientHeight / drawing.height, 1);

function scrollToCard(card) {
  const [x, y, width, height] = card.box.map((each, index) => (each + (index < 2 ? MARGIN : 0)) * drawing.zoom);
  const { scrollLeft, scrollTop, clientWidth, clientHeight } = viewport;
  if (x < scrollLeft || x + width > scrollLeft + clientWidth) viewport.scrollLeft = x + (width - clientWidth) / 2;
  if (y < scrollTop || y + height > scrollTop + clientHeight) viewport.scrollTop = y - clientHeight / 4;
}

function startDrawing(graph, place) {
  if (drawing) views.set(drawing.graph, [drawing.zoom, viewport.scrollLeft, viewport.scrollTop]);
  const edgeBoxes = graph.edges.map((edge) => bounds(edge[2]));
  const boxes = [...graph.cards.map((card) => card.box), ...edgeBoxes];
  const corners = boxes.map(([x, y, width, height]) => [x + width, y + height]);
  const [, , width, height] = bounds([[0, 0], ...corners]).map((each) => each + 2 * MARGIN);
  const elements = { cards: new Map(), edges: new Map(), svg: svgElement("svg") };
  drawing = { graph, place, width, height, edgeBoxes, zoom: 1, ...elements };
  canvas.replaceChildren(drawing.svg);
  const legible = Math.max(Math.min((viewport.clientWidth - 20) / width, 1), 0.7);
  const [zoom, left, top] = views.get(graph) ?? [fittingZoom() > 0.8 ? fittingZoom() : legible, 0, 0];
  zoomTo(zoom);
  viewport.scrollTo(left, top);
  if (!views.has(graph)) scrollToCard(graph.cards[0]);
}

function showGraph(place) {
  const graph = graphs[place.graph];
  if (drawing?.graph !== graph) startDrawing(graph, place);
  drawing.place = place;
  const focus =
    graph.cards[place.card] ?? (place.module && graph.cards.find((card) => isWithin(card.module, place.module)));
  if (focus) scrollToCard(focus);
  drawVisible();
}

function showHeader(place) {
  const graph = graphs[place.graph];
  const path = place.module ?? graph.module;
  const crumbs = modules.has(path) ? lineage(path).map((each) => link(placeOfModule(each), moduleName(each))) : [];
  const isMethod = ["method", "flattened"].includes(graph.kind) || (place.graph === 0 && crumbs.length > 0);
  byId("path").replaceChildren(...crumbs, ...(isMethod ? [] : [element("span", {}, graph.name)]));

  const methods = isMethod ? modules.get(graph.module).methods : [];
  const tabs = methods.map((number, index) => [{ graph: number }, `forward${index || ""}`]);
  if (flattened >= 0) tabs.push([{ graph: flattened, module: path || undefined }, graphs[flattened].name]);
  byId("tabs").replaceChildren(...tabs.map(([to, name]) => tab(to, to.graph === place.graph, name)));
}
