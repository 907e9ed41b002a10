// The program's data, and what the three panels share.

const program = JSON.parse(byId("data").textContent);
const graphs = program.graphs;
const modules = new Map(program.modules.map((module) => [module.path, { ...module, children: [], calls: 0 }]));
const flattened = graphs.findIndex((graph) => graph.kind === "flattened");
const home = Math.max(flattened, 0); // the graph of the whole model
const isCopy = (number) => flattened >= 0 && number >= flattened; // Flattening copies the literals too.

const lastName = (path) => path.slice(path.lastIndexOf(".") + 1);
const parentOf = (path) => path.slice(0, Math.max(path.lastIndexOf("."), 0));
const lineage = (path) => (path ? [...lineage(parentOf(path)), path] : [""]);
const isWithin = (path, outer) => !outer || path === outer || path.startsWith(`${outer}.`);
const isCall = (card) => card.callee !== "";
const isInput = (card) => ["input", "captured"].includes(card.kind);
const moduleName = (path) => lastName(path) || lastName(modules.get("")?.cls ?? "") || graphs[0].name;

// A line may end after a dot or the like, but never within a number or a shape.
const breakable = (text, places = /(?<=[a-z][(_.]|\.(?=[a-z]))/i) =>
  text.split(places).map((part) => [part, element("wbr", {})]);

for (const module of modules.values()) {
  if (module.path) modules.get(parentOf(module.path)).children.push(module);
}
for (const graph of graphs) {
  const withInner = (group) => [group, ...group.groups.flatMap(withInner)];
  Object.assign(graph, { start: 0, end: graph.cards.length, callers: [], allGroups: graph.groups.flatMap(withInner) });
  graph.allGroups.forEach((group, number) => (group.number = number));
  graph.cards.forEach((card, start) => Object.assign(card, { start, end: start + 1, sources: [], readers: [] }));
  for (const [source, target] of graph.edges) {
    graph.cards[target].sources.push(source);
    graph.cards[source].readers.push(target);
  }
}
graphs.forEach((graph, number) => {
  if (number === flattened) return;
  graph.cards.forEach((card, index) => {
    for (const link of card.links) graphs[link].callers.push({ graph: number, card: index });
    if (isCall(card) && modules.size) for (const path of lineage(card.module)) modules.get(path).calls++;
  });
});

// A place is { graph, card, module }.
function currentPlace() {
  const query = new URLSearchParams(location.hash.slice(1));
  const indexIn = (items, name) =>
    /^\d+$/.test(query.get(name)) && items[+query.get(name)] ? +query.get(name) : undefined;
  const graph = indexIn(graphs, "graph") ?? home;
  const card = indexIn(graphs[graph].cards, "card");
  return { graph, card, module: modules.has(query.get("module")) ? query.get("module") : undefined };
}

// A module without methods is a container, or has been inlined. Its calls are shown among those around them.
function placeOfModule(path) {
  const [method] = modules.get(path).methods;
  if (method !== undefined) return { graph: method };
  const owner = lineage(path).findLast((each) => modules.get(each).methods.length);
  return { graph: owner === undefined ? 0 : modules.get(owner).methods[0], module: path };
}

// Before methods are registered, scopes have no names of their own.
function graphName(number) {
  const { name, kind, module } = graphs[number];
  return kind === "method" && !/(^|\.)forward\d*$/.test(name) ? module : name;
}
