// The left panel: the module tree, the other functions, and what a search finds.

const MOST_FOUND = 200;
const expanded = new Set();
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

// Opens level after level for as long as the tree fits on a screen.
function expandTop() {
  let level = modules.size ? [modules.get("")] : [];
  for (let rows = 1; level.length;) {
    const next = level.flatMap((module) => module.children);
    if ((rows += next.length) > 30 && expanded.size) break;
    for (const module of level) expanded.add(module.path);
    level = next;
  }
}

function revealModule(path) {
  for (const each of lineage(parentOf(path))) expanded.add(each);
}

function row(place, { name, detail, count, hint, depth = 0, twist, current, idle, stacked }) {
  const parts = Object.entries({ name, class: detail, count }).map(([part, text]) =>
    element("span", { class: part }, text),
  );
  return element(
    "div",
    { class: classes({ row: true, current, idle, stacked }), style: `--depth: ${depth}`, title: hint },
    twist ?? element("span", { class: "twist" }),
    link(place, parts),
  );
}

function twistOf(module) {
  const isOpen = expanded.has(module.path);
  const button = element("button", { class: "twist", "aria-expanded": isOpen, "aria-label": "Submodules" });
  button.dataset.path = module.path;
  button.onclick = () => {
    expanded[isOpen ? "delete" : "add"](module.path);
    showSidebar(currentPlace());
    [...document.querySelectorAll("button.twist")].find((each) => each.dataset.path === module.path).focus();
  };
  return button;
}

// `found` holds the paths that a search leaves, or is null.
function moduleRows(module, depth, current, found) {
  if (found && !found.has(module.path)) return [];
  const calls = module.methods.length > 1 ? ` ×${module.methods.length}` : "";
  const own = row(placeOfModule(module.path), {
    name: module.path ? marked(module.path, module.path.lastIndexOf(".") + 1) : marked(moduleName("")),
    detail: [module.path && marked(lastName(module.cls)), calls],
    count: module.count ? compact.format(module.count) : "",
    hint: `${module.path}\n${module.cls}`.trim(),
    depth,
    twist: module.children.length && !found ? twistOf(module) : undefined,
    current: module.path === current,
    idle: !module.calls && !module.methods.length,
  });
  const children = found || expanded.has(module.path) ? module.children : [];
  return [own, ...children.flatMap((child) => moduleRows(child, depth + 1, current, found))];
}

// A long list shows the page of it that holds the item at `shown`.
function listed(heading, items, asRow, shown) {
  const start = Math.max(shown - (shown % MOST_FOUND), 0);
  const page = items.slice(start, start + MOST_FOUND);
  const more = items.length - page.length;
  return (
    items.length > 0 && [
      element("h2", {}, heading),
      page.map(asRow),
      more > 0 && element("p", { class: "faint" }, `and ${more.toLocaleString("en")} more`),
    ]
  );
}

function callRow(call, current) {
  const card = graphs[call.graph].cards[call.card];
  const operator = operatorName(matchOn(card));
  const name = [marked(card.title), " ", element("span", { class: "faint" }, marked(operator))];
  const detail = marked(card.module || card.name).map((part) => (typeof part === "string" ? breakable(part) : part));
  return row(call, { name, detail, hint: card.module, current, stacked: true });
}

function functionRow(graph, current) {
  const { name, module, kind } = graphs[graph];
  return row({ graph }, { name: marked(name), detail: marked(module || kind), hint: name, current });
}

function showSidebar(place) {
  const { patterns, calls, functions, places, at } = search;
  const found = patterns.length ? new Set(search.modules.flatMap((module) => lineage(module.path))) : null;
  const call = calls.findIndex(({ graph, card }) => graph === place.graph && card === place.card);
  const current = call < 0 ? (place.module ?? graphs[place.graph].module) : undefined;
  const tree = modules.size ? moduleRows(modules.get(""), 0, current, found) : [];
  const lists = element(
    "div",
    {},
    tree.length > 0 && [element("h2", {}, "Modules"), tree],
    listed("Calls", calls, (each) => callRow(each, each === calls[call]), call),
    listed("Functions", functions, (each) => functionRow(each, each === place.graph), functions.indexOf(place.graph)),
  );
  byId("lists").replaceChildren(lists);
  const progress = at < 0 ? `${places.length} found. Enter opens the first.` : `${at + 1} of ${places.length}`;
  byId("found").textContent = !patterns.length ? "" : places.length ? progress : "Nothing matches.";
}

// scrollIntoView would also scroll a phone's page away from the graph.
function scrollToCurrentRow() {
  const list = byId("lists").getBoundingClientRect();
  const { top, bottom } = document.querySelector(".row.current")?.getBoundingClientRect() ?? list;
  byId("lists").scrollTop += Math.min(top - list.top, 0) || Math.max(bottom - list.bottom, 0);
}
