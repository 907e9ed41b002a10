// What the words in the search box match: modules, functions and calls.

let search = { patterns: [], modules: [], functions: [], calls: [], places: [], at: -1 };

// An operator may be spelled as anywhere in PyTorch, and `layers.1` does not mean `layers.12`.
function patternOf(word) {
  const name = word.replace("::", ".").replace(/^torch\.ops\.|\.default$/g, "").replace(/\[(\d+)\]/g, ".$1");
  const escaped = (name || word).replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return new RegExp(escaped + (/\.\d+$/.test(name) ? "(?!\\d)" : ""), "gi");
}

const matches = (...texts) => search.patterns.every((pattern) => texts.some((text) => text.search(pattern) >= 0));

// A layer stands for the operators inside it.
const isLayer = (graph) => graph.kind !== "function" && graph.cards.every((card) => !card.links.length);
const operatorName = (card) => (card.links.length && card.kind !== "operator" ? "" : card.callee);

// The call that makes a card match: itself, or one of its layer's.
function matchOn(card) {
  if (!search.patterns.length || !isCall(card)) return undefined;
  const inside = card.links.map((number) => graphs[number]).filter(isLayer).flatMap((graph) => graph.cards);
  const ownMatch = (call) => matches(card.title, card.module, card.name, call.title, operatorName(call));
  return [card, ...inside.filter(isCall)].find(ownMatch);
}

function find(text) {
  search = { patterns: text.split(/\s+/).filter(Boolean).map(patternOf), calls: [], at: -1 };
  search.modules = [...modules.values()].filter(({ path, cls }) => matches(path, lastName(cls)));
  const isListed = ({ kind, name }, number) =>
    kind !== "method" && !isCopy(number) && (number || !modules.size) && matches(name, kind);
  search.functions = [...graphs.keys()].filter((number) => isListed(graphs[number], number));

  const searched = new Set(search.patterns.length ? [home] : []);
  for (const graph of searched) {
    graphs[graph].cards.forEach((each, card) => {
      if (matchOn(each)) search.calls.push({ graph, card });
      for (const number of each.links) if (!isLayer(graphs[number])) searched.add(number);
    });
  }
  const others = [...search.calls, ...search.functions.map((graph) => ({ graph }))];
  search.places = search.patterns.length ? [...search.modules.map(({ path }) => placeOfModule(path)), ...others] : [];
}

// The text, with what the search matches in it marked. Only what is from `start` on is given.
function marked(text, start = 0) {
  const spans = search.patterns.flatMap((pattern) => [...text.matchAll(pattern)]);
  const parts = [];
  for (const { index, 0: found } of sortedBy(spans, (span) => span.index)) {
    const [from, to] = [Math.max(index, start), index + found.length];
    if (from < to) parts.push(text.slice(start, from), element("mark", {}, text.slice(from, (start = to))));
  }
  return [...parts, text.slice(start)];
}
