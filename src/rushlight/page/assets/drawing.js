// The middle panel. Only the part of the scene near the view is made into elements.

const MARGIN = 16;
const [SMALLEST_ZOOM, LARGEST_ZOOM] = [0.15, 2];
const MOST_AT_FIRST = 20; // A model of more cards starts as an overview.
const viewport = byId("viewport");
const canvas = byId("canvas");
const svgElement = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
const views = new Map(); // how each graph was left, the latest last
let drawing = null;

function cardElement(card) {
  const opener = card.links.length > 0 && { class: "open", href: address({ graph: card.links[0] }), title: "Open" };
  const arrow = opener && element("a", opener, "→");
  const made = element("div", { class: `card ${card.kind}`, title: card.module }, faceElements(card.face), arrow);
  made.onclick = (event) => event.target.closest("a") || event.detail > 1 || selectCard(card.start);
  made.ondblclick = () => drawing.place.card === card.start && openCard(card); // not a card that was just uncovered
  return made;
}

function groupElement(group) {
  const isOpen = drawing.open.has(group);
  const title = `${isOpen ? "Collapse" : "Expand"} ${group.module ?? group.label}`;
  const button = element(
    "button",
    { class: isOpen ? "label" : "card group", title, "aria-expanded": isOpen },
    isOpen ? `− ${shortened(group.label)}` : [faceElements(group.face), element("span", { class: "open" }, "+")],
  );
  button.onclick = (event) => event.detail > 1 || toggleGroup(group);
  return isOpen ? element("div", { class: "frame" }, button) : button;
}

function shapeElement({ item, box: { x, y, width, height } }) {
  const made = isGroup(item) ? groupElement(item) : cardElement(item);
  made.style.cssText = `left: ${x}px; top: ${y}px; width: ${width}px; height: ${height}px`;
  return made;
}

function routeElement({ points, isCut, hasArrow }) {
  const curves = pairwise(points).map(([[fromX, fromY], [x, y]]) => {
    const middle = (fromY + y) / 2 - 3;
    return x === fromX ? `V${y}` : `C${fromX},${middle} ${x},${middle - 4} ${x},${y}`;
  });
  const path = svgElement("path");
  path.setAttribute("d", `M${points[0]} ${curves.join(" ")}${hasArrow ? " m-3.5,-6 l3.5,5.5 l3.5,-5.5" : ""}`);
  path.classList.toggle("cut", isCut);
  return path;
}

function drawVisible() {
  const { scene, zoom, shapes, routes, svg } = drawing;
  const [across, down] = [viewport.clientWidth / zoom, viewport.clientHeight / zoom];
  const [left, top] = [viewport.scrollLeft / zoom - across, viewport.scrollTop / zoom - down];
  const isLevel = (from, to) => from < top + 3 * down && to > top;
  const isNear = ({ x, y, width, height }) => x < left + 3 * across && x + width > left && isLevel(y, y + height);
  for (const shape of scene.shapes) {
    if (!shapes.has(shape.item) && isNear(shape.box)) shapes.set(shape.item, canvas.appendChild(shapeElement(shape)));
  }
  for (const route of scene.routes) {
    const isDue = !routes.has(route) && isLevel(route.points[0][1], route.points.at(-1)[1]);
    if (isDue) routes.set(route, svg.appendChild(routeElement(route)));
  }
  highlight();
}

// The edges from one card share a lane, so a value that the selected card reads is lit wherever it goes.
function highlight() {
  const { graph, scene, place, shapes, routes, open, found } = drawing;
  const selected = graph.cards[place.card];
  const lit = new Set(selected ? [place.card, ...selected.sources].map((card) => scene.shownFor.get(card)) : []);
  for (const [route, path] of routes) path.classList.toggle("lit", lit.has(route.value));
  for (const [item, made] of shapes) {
    if (open.has(item)) continue;
    const isChosen = (card) => isWithin(card.module, place.module);
    made.classList.toggle("selected", item === selected);
    made.classList.toggle("outside", !graph.cards.slice(item.start, item.end).some(isChosen));
    made.classList.toggle("found", found.has(item));
    if (isGroup(item)) made.dataset.found = found.get(item) ?? 0;
  }
}

// How many matches of the search each card or collapsed group has.
function markFound() {
  const found = (drawing.found = new Map());
  const items = drawing.graph.cards.filter(matchOn).map((card) => drawing.scene.shownFor.get(card.start));
  for (const item of items) found.set(item, (found.get(item) ?? 0) + 1);
  highlight();
}

const extentOf = ({ width, height }) => [width + 2 * MARGIN, height + 2 * MARGIN];

// Scroll bars are not counted, since they go once it fits.
function zoomToFit(scene) {
  const [width, height] = extentOf(scene);
  return Math.min((viewport.offsetWidth - 1) / width, (viewport.offsetHeight - 1) / height, 1);
}

function setZoom(zoom) {
  const [width, height] = extentOf(drawing.scene);
  drawing.zoom = zoom;
  byId("sheet").style.cssText = `width: ${width * zoom}px; height: ${height * zoom}px`;
  canvas.style.transform = `scale(${zoom}) translate(${MARGIN}px, ${MARGIN}px)`;
}

// Where a point of the scene is in the view.
function inView(x, y) {
  const [sheet, view] = [byId("sheet"), viewport].map((each) => each.getBoundingClientRect());
  return [sheet.left - view.left + (x + MARGIN) * drawing.zoom, sheet.top - view.top + (y + MARGIN) * drawing.zoom];
}

// Scrolls a point of the scene to (x, y) in the view, as far as that can be done.
function pin(point, x, y) {
  const [left, top] = inView(...point);
  viewport.scrollBy(left - x, top - y);
  drawVisible();
}

function zoomTo(wanted, x = viewport.clientWidth / 2, y = viewport.clientHeight / 2) {
  const [left, top] = inView(0, 0);
  const point = [(x - left) / drawing.zoom, (y - top) / drawing.zoom];
  setZoom(Math.min(Math.max(wanted, Math.min(SMALLEST_ZOOM, zoomToFit(drawing.scene))), LARGEST_ZOOM));
  pin(point, x, y);
  saveSoon();
}

// An open range has no shape, so its first card stands for it.
function boxOf(item) {
  const { shapes, shownFor } = drawing.scene;
  const shapeOf = (each) => shapes.find((shape) => shape.item === each);
  return (shapeOf(item) ?? shapeOf(shownFor.get(item.start))).box;
}

function scrollToItem(item) {
  const box = boxOf(item);
  const [[x, y], [right, bottom]] = [inView(box.x, box.y), inView(box.x + box.width, box.y + box.height)];
  const { clientWidth, clientHeight } = viewport;
  if (x < 0 || right > clientWidth) viewport.scrollLeft += (x + right - clientWidth) / 2;
  if (y < 0 || bottom > clientHeight) viewport.scrollTop += y - clientHeight / 4;
}

// A view is { open, zoom, left, top }, where `open` has numbers of groups. Without a zoom, one is chosen.
const viewWith = (groups) => ({ open: [...groups].map((group) => group.number) });
const currentView = () => ({
  ...viewWith(drawing.open),
  zoom: drawing.zoom,
  left: viewport.scrollLeft,
  top: viewport.scrollTop,
});

function firstView(graph) {
  const isOverview = graph === graphs[home] && graph.cards.length > MOST_AT_FIRST;
  return viewWith(isOverview ? overviewOf(graph, zoomToFit) : graph.allGroups);
}

// The whole scene if that can be read, and else as much of its width as can.
function firstZoom(scene) {
  const across = Math.min((viewport.offsetWidth - 20) / extentOf(scene)[0], 1);
  return zoomToFit(scene) >= LEGIBLE_ZOOM ? zoomToFit(scene) : Math.max(across, LEGIBLE_ZOOM);
}

function startDrawing(graph, open) {
  const svg = svgElement("svg");
  drawing = { graph, open, scene: sceneOf(graph, open), svg, shapes: new Map(), routes: new Map() };
  canvas.replaceChildren(svg);
}

// Without a view, the graph is shown as it was left, and then opened and scrolled as far as the place needs.
function showGraph(place, given) {
  const graph = graphs[place.graph];
  if (drawing) {
    views.delete(drawing.graph);
    views.set(drawing.graph, currentView());
  }
  const view = given ?? views.get(graph) ?? firstView(graph);
  const chosen = place.module && graph.cards.find((card) => isWithin(card.module, place.module));
  const focus = given ? undefined : (graph.cards[place.card] ?? chosen);
  const isNeeded = (group) =>
    focus && holds(group, focus.start) && (focus !== chosen || isWithin(place.module, group.module));
  const needed = graph.allGroups.filter((group) => isNeeded(group) && !view.open.includes(group.number));
  const kept = view.open.flatMap((number) => graph.allGroups[number] ?? []);
  const open = new Set([...kept, ...needed.flatMap(withRanges)]);

  const isSame = (drawn) => drawn.size === open.size && [...drawn].every((group) => open.has(group));
  if (drawing?.graph !== graph || !isSame(drawing.open)) startDrawing(graph, open);
  drawing.place = place;
  setZoom(view.zoom ?? firstZoom(drawing.scene));
  viewport.scrollTo(view.left ?? 0, view.top ?? 0);
  if (focus || view.top === undefined) scrollToItem(focus || graph.cards[0]);
  markFound();
  drawVisible();
}

function showHeader(place) {
  const graph = graphs[place.graph];
  const path = place.module ?? graph.module;
  const crumbs = modules.has(path) ? lineage(path).map((each) => link(placeOfModule(each), moduleName(each))) : [];
  const isMethod = ["method", "flattened"].includes(graph.kind) || (place.graph === 0 && crumbs.length > 0);
  byId("path").replaceChildren(...crumbs, ...(isMethod ? [] : [element("span", {}, graph.name)]));

  const methods = isMethod ? modules.get(graph.module).methods : [];
  const tabs = methods.map((number, index) => [number, `forward${index || ""}`]);
  if (flattened >= 0) tabs.push([flattened, graphs[flattened].name]);
  byId("tabs").replaceChildren(...tabs.map(([number, name]) => tab({ graph: number }, number === place.graph, name)));
  byId("expand").disabled = graph.groups.length === 0;
}
