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

function row(place, { name, detail, count, hint, depth = 0, twist, current, idle }) {
  const parts = Object.entries({ name, class: detail, count }).map(([part, text]) =>
    element("span", { class: part }, text),
  );
  return element(
    "div",
    { class: classes({ row: true, current, idle }), style: `--depth: ${depth}`, title: hint ?? name },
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
    name: moduleName(module.path),
    detail: (module.path ? lastName(module.cls) : "") + calls,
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

function listed(heading, items, asRow) {
  const more = items.length - MOST_FOUND;
  return (
    items.length > 0 && [
      element("h2", {}, heading),
      items.slice(0, MOST_FOUND).map(asRow),
      more > 0 && element("p", { class: "faint" }, `and ${more.toLocaleString("en")} more`),
    ]
  );
}

function showSidebar(place) {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = (...texts) => words.every((word) => texts.some((text) => text.toLowerCase().includes(word)));
  const hits = program.modules.filter((module) => matches(module.path, lastName(module.cls)));
  const found = words.length ? new Set(hits.flatMap((module) => lineage(module.path))) : null;
  const tree = modules.size ? moduleRows(modules.get(""), 0, place.module ?? graphs[place.graph].module, found) : [];

  const isListed = ({ kind, name }, number) =>
    !["method", "flattened"].includes(kind) && (number || !modules.size) && matches(name, kind);
  const functions = [...graphs.keys()].filter((number) => isListed(graphs[number], number));
  const isFound = (card) => card.kind !== "method" && isCall(card) && matches(card.title, card.name);
  const calls = [...graphs.keys()]
    .filter((graph) => words.length && graph !== flattened)
    .flatMap((graph) => graphs[graph].cards.flatMap((each, card) => (isFound(each) ? [{ graph, card }] : [])));

  const lists = element(
    "div",
    {},
    tree.length > 0 && [element("h2", {}, "Modules"), tree],
    listed("Functions", functions, (graph) => {
      const { name, module, kind } = graphs[graph];
      return row({ graph }, { name, detail: module || kind, current: graph === place.graph });
    }),
    listed("Calls", calls, ({ graph, card }) => {
      const { title, module, name } = graphs[graph].cards[card];
      const current = graph === place.graph && card === place.card;
      return row({ graph, card }, { name: title, detail: module || name, hint: module, current });
    }),
  );
  byId("lists").replaceChildren(lists.firstChild ? lists : element("p", { class: "faint" }, "Nothing matches."));
}
