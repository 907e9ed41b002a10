// The address names the place. The rest of the view is kept in the browser's history, so Back and reload restore it.

const SAVE_DELAY = 100; // Browsers limit how often a page may write to its history.
let saving;

function save() {
  clearTimeout(saving);
  const sidebar = { text: byId("search").value, at: search.at, expanded: [...expanded], top: byId("lists").scrollTop };
  history.replaceState({ view: currentView(), sidebar }, "");
}

function saveSoon() {
  clearTimeout(saving);
  saving = setTimeout(save, SAVE_DELAY);
}

function restoreSidebar({ text, at, expanded: paths }) {
  find((byId("search").value = text));
  search.at = at;
  expanded.clear();
  for (const path of paths) expanded.add(path);
}

function show(view, sidebar) {
  const place = currentPlace();
  if (sidebar) restoreSidebar(sidebar);
  else revealModule(place.module ?? graphs[place.graph].module);
  showSidebar(place);
  if (sidebar) byId("lists").scrollTop = sidebar.top;
  else scrollToCurrentRow();
  showHeader(place);
  showGraph(place, view);
  showDetails(place);
  saveSoon();
}

const showSaved = () => show(history.state?.view, history.state?.sidebar);

function go(place, view) {
  save();
  history.pushState(null, "", address(place));
  show(view);
}

// Selections stay out of the history, so that Back leads to the last graph.
function select(place) {
  history.replaceState(null, "", address(place));
  show();
}

window.onpopstate = showSaved;
window.onbeforeunload = save;
document.addEventListener("click", (event) => event.target.closest("a") && save(), { capture: true });
for (const type of ["scroll", "click", "input"]) document.addEventListener(type, saveSoon, { capture: true });
