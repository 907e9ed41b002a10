// Turns the mouse and keys into changes of the place and the view.

const SMALLEST_FIT = 0.6; // If the graph fits only below this zoom, Fit collapses its groups.

const selectCard = (card) => select({ ...currentPlace(), card });
const clearSelection = () => select({ graph: currentPlace().graph });

function openCard(card) {
  if (card?.links.length) go({ graph: card.links[0] });
}

// The group stays under the pointer, and keeps the keyboard's focus.
function toggleGroup(group) {
  const topOf = ({ x, y, width }) => [x + width / 2, y];
  const [x, y] = inView(...topOf(boxOf(group)));
  const { place, open, zoom } = drawing;
  const groups = open.has(group) ? [...open].filter((each) => each !== group) : [...open, ...withRanges(group)];
  go({ ...place, card: holds(group, place.card) ? undefined : place.card }, { ...viewWith(groups), zoom });
  pin(topOf(boxOf(group)), x, y);
  const made = drawing.shapes.get(group);
  (made?.querySelector("button") ?? made ?? viewport).focus({ preventScroll: true });
}

function fit() {
  const { graph, place, scene } = drawing;
  const isTooLarge = zoomToFit(scene) < SMALLEST_FIT && drawing.open.size > 0;
  if (isTooLarge) go({ ...place, card: undefined }, viewWith(overviewOf(graph, zoomToFit)));
  zoomTo(zoomToFit(drawing.scene));
}

// Back to the graph that led here, if that is known.
function goOut() {
  const { graph, card, module } = currentPlace();
  if (card !== undefined || module !== undefined) return clearSelection();
  const callerIn = (each) => ({ graph: graphs.indexOf(each), card: each.cards.findIndex(callsThis) });
  const callsThis = ({ links }) => links.includes(graph);
  const visited = [...views.keys()].map(callerIn).findLast((caller) => caller.card >= 0);
  if (graph !== home) go(visited ?? graphs[graph].callers[0] ?? { graph: home });
}

function onSearch() {
  find(byId("search").value);
  showSidebar(currentPlace());
  byId("lists").scrollTop = 0;
  markFound();
}

// Only the first step through the matches enters the history.
function stepThroughMatches(step) {
  const { places, at } = search;
  if (!places.length) return;
  if (at < 0) go(currentPlace());
  search.at = at < 0 && step < 0 ? places.length - 1 : (at + step + places.length) % places.length;
  select(places[search.at]);
}

function onSearchKey(event) {
  const step = { Enter: event.shiftKey ? -1 : 1, ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.isComposing) return;
  if (event.key === "Escape") {
    byId("search").value = "";
    onSearch();
    viewport.focus();
  } else if (step) {
    event.preventDefault();
    stepThroughMatches(step);
  }
}

function onKey(event) {
  if (event.target === byId("search")) return onSearchKey(event);
  if (event.ctrlKey || event.metaKey || event.altKey || (event.key === "Enter" && event.target.closest("a, button")))
    return;
  const { graph, card } = currentPlace();
  const { cards } = graphs[graph];
  const action = {
    "/": () => byId("search").select(),
    ArrowDown: () => selectCard(Math.min((card ?? -1) + 1, cards.length - 1)),
    ArrowUp: () => selectCard(Math.max((card ?? 1) - 1, 0)),
    Enter: () => openCard(cards[card]),
    Escape: goOut,
  }[event.key];
  if (action) event.preventDefault();
  action?.();
}

function onWheel(event) {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  const { left, top } = viewport.getBoundingClientRect();
  const step = Math.min(Math.max(event.deltaY, -20), 20); // A wheel's notch is far larger than a pinch's.
  zoomTo(drawing.zoom * Math.exp(-step / 100), event.clientX - left, event.clientY - top);
}

function totals() {
  const operators = graphs
    .flatMap((graph, number) => (isCopy(number) ? [] : graph.cards))
    .filter((card) => card.kind === "operator");
  const count = modules.get("")?.count;
  return [
    modules.size && counted(modules.size, "module"),
    counted(operators.length, "operator"),
    count && `${compact.format(count)} ${program.counted}`,
  ];
}

let dragged = 0; // how far, since the button went down
viewport.onpointerdown = () => (dragged = 0);
viewport.onpointermove = (event) => {
  if (event.buttons !== 1 || event.pointerType !== "mouse") return;
  dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
  viewport.scrollBy(-event.movementX, -event.movementY);
};
viewport.addEventListener("click", (event) => dragged > 4 && event.stopPropagation(), { capture: true });
viewport.onclick = (event) => event.target.closest(".card, button") || event.detail > 1 || clearSelection();
viewport.addEventListener("wheel", onWheel, { passive: false });
viewport.onscroll = window.onresize = drawVisible;
document.onkeydown = onKey;
byId("search").oninput = onSearch;
byId("zoom-in").onclick = () => zoomTo(drawing.zoom * 1.25);
byId("zoom-out").onclick = () => zoomTo(drawing.zoom / 1.25);
byId("zoom-fit").onclick = fit;
byId("expand").onclick = () => go(currentPlace(), viewWith(drawing.graph.allGroups));
byId("theme").onclick = switchTheme;
byId("totals").textContent = totals().filter(Boolean).join(" · ");
expandTop();
find("");
showSaved();
