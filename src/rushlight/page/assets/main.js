// Shows the place that the address names, and turns the mouse and keys into changes of it.

function show() {
  const place = currentPlace();
  revealModule(place.module ?? graphs[place.graph].module);
  showSidebar(place);
  document.querySelector(".row.current")?.scrollIntoView({ block: "nearest" });
  showHeader(place);
  showGraph(place);
  showDetails(place);
}

// Selections stay out of the history, so that the back button leads to the last graph.
function selectCard(card) {
  location.replace(address({ ...currentPlace(), card }));
}

function openCard(card) {
  if (card?.links.length) location.hash = address({ graph: card.links[0] });
}

function onKey(event) {
  if (event.target === byId("search")) {
    if (event.key === "Enter") byId("search").blur();
    return;
  }
  if (event.ctrlKey || event.metaKey || event.altKey || (event.key === "Enter" && event.target.closest("a, button")))
    return;
  const { graph, card } = currentPlace();
  const { cards, callers } = graphs[graph];
  const action = {
    "/": () => byId("search").select(),
    ArrowDown: () => selectCard(Math.min((card ?? -1) + 1, cards.length - 1)),
    ArrowUp: () => selectCard(Math.max((card ?? 1) - 1, 0)),
    Enter: () => openCard(cards[card]),
    Escape: () => (card === undefined ? (location.hash = address(callers[0] ?? { graph: 0 })) : selectCard(undefined)),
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
    .flatMap((graph, number) => (number === flattened ? [] : graph.cards))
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
viewport.onclick = (event) => event.target.closest(".card") || selectCard(undefined);
viewport.addEventListener("wheel", onWheel, { passive: false });
viewport.onscroll = window.onresize = drawVisible;
document.onkeydown = onKey;
window.onhashchange = show;
byId("search").oninput = () => showSidebar(currentPlace());
byId("zoom-in").onclick = () => zoomTo(drawing.zoom * 1.25);
byId("zoom-out").onclick = () => zoomTo(drawing.zoom / 1.25);
byId("zoom-fit").onclick = () => zoomTo(drawing.zoom === Math.max(fittingZoom(), SMALLEST_ZOOM) ? 1 : fittingZoom());
byId("theme").onclick = switchTheme;
byId("totals").textContent = totals().filter(Boolean).join(" · ");
expandTop();
show();
