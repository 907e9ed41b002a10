// The right panel: the selected card, or else the module or function that is shown.

const MOST_ROWS = 100;
const HINT = `Click a stage to expand it, and its label to collapse it. Click a card for details, and double-click to
  open it. ↑ and ↓ step through the cards, and Esc goes back out. Drag to pan, and Ctrl-scroll to zoom.`;
const faint = (text) => element("span", { class: "faint" }, text);
const section = (heading, content) => content && [element("h2", {}, heading), content];

function table(rows) {
  const more = rows.length > MOST_ROWS ? [[faint(`and ${(rows.length - MOST_ROWS).toLocaleString("en")} more`)]] : [];
  const shown = [...rows.slice(0, MOST_ROWS), ...more];
  const cellElement = (cell) => element("td", {}, typeof cell === "string" ? breakable(cell) : cell);
  const rowElement = (cells) => element("tr", {}, cells.map(cellElement));
  return rows.length > 0 && element("table", {}, shown.map(rowElement));
}

function heading(kind, label, title, subtitle) {
  return [
    element("div", { class: `kind ${kind}` }, label),
    element("h3", {}, breakable(title)),
    subtitle && element("p", { class: "faint" }, element("code", {}, breakable(subtitle))),
  ];
}

// `dress(number)` gives the tag and attributes of each line.
function listing(file, numbers, label, dress) {
  const texts = program.sources[file];
  const known = numbers.filter((number) => texts[number] !== undefined);
  const indent = Math.min(...known.map((number) => texts[number].search(/\S/)).filter((at) => at >= 0));
  const isExcerpt = known.at(-1) - known[0] === known.length - 1; // Scattered lines have no indentation in common.
  const lines = known.map((number) => {
    const text = texts[number].trimStart();
    const depth = isExcerpt ? Math.max(texts[number].length - text.length - indent, 0) : 0;
    const parts = breakable(text, /(?<=\D\.|\()/);
    const code = element("span", { class: "code", style: `margin-left: ${depth}ch` }, parts);
    return element(...dress(number), element("span", { class: "number" }, `${number}`), code);
  });
  const name = element("p", { title: file }, element("code", {}, file.split("/").slice(-2).join("/") + label));
  return [name, lines.length > 0 && element("div", { class: "source" }, lines)];
}

function sourceOfCard({ file, line }) {
  const around = Array.from({ length: 7 }, (_, index) => line - 3 + index);
  return file && listing(file, around, `:${line}`, (number) => ["div", { class: classes({ here: number === line }) }]);
}

// Each line that makes a call here, linked to its first card.
function sourceOfGraph(graph) {
  const files = new Map();
  graphs[graph].cards.forEach(({ file, line }, card) => {
    if (file && !files.has(file)) files.set(file, new Map());
    if (file && !files.get(file).has(line)) files.get(file).set(line, card);
  });
  const listings = [...files].map(([file, cardAt]) => {
    const numbers = [...cardAt.keys()].sort((a, b) => a - b).slice(0, MOST_ROWS);
    return listing(file, numbers, "", (number) => ["a", { href: address({ graph, card: cardAt.get(number) }) }]);
  });
  return listings.length > 0 && listings;
}

function cardDetails(place) {
  const { cards } = graphs[place.graph];
  const card = cards[place.card];
  const cardLink = (index, text) => link({ ...place, card: index }, breakable(text));
  const argumentRow = ({ name, text, type, card: source }) => [
    faint(name),
    [source === null ? breakable(text) : cardLink(source, text), element("div", {}, type)],
  ];
  const attributeRow = ([name, text, isDefault]) => [faint(name), [breakable(text), isDefault && faint(" (default)")]];
  const weights = card.kind === "method" && modules.get(card.module)?.weights;
  return [
    heading(card.kind, card.kind, card.title, ["fn", card.title].includes(card.callee) ? "" : card.callee),
    card.links.map((graph) =>
      element("p", {}, link({ graph }, "Open ", card.links.length > 1 ? graphName(graph) : "its graph", " →")),
    ),
    section("Attributes", table(card.attrs.map(attributeRow))),
    section("Source", sourceOfCard(card)),
    section("Result", card.name && table([[card.name, card.type]])),
    section(isCall(card) ? "Arguments" : "Values", table(card.arguments.map(argumentRow))),
    section("Weights", weights && table(weights)),
    section("Read by", table(card.readers.map((index) => [cardLink(index, cards[index].title)]))),
    section("Decomposed from", table(card.origin.map((name) => [name]))),
    section("Module", card.module && element("code", {}, link(placeOfModule(card.module), breakable(card.module)))),
  ];
}

function graphDetails(place) {
  const graph = graphs[place.graph];
  const isModule = place.module !== undefined || ["method", "flattened"].includes(graph.kind) || place.graph === 0;
  const module = isModule ? modules.get(place.module ?? graph.module) : undefined;
  const calls = graph.cards.filter((card) => isCall(card) && isWithin(card.module, place.module));
  const size = module?.count > 0 && counted(module.count, program.counted.slice(0, -1));
  const facts = [size, `${counted(calls.length, "call")} here`];
  const endRows = (each, card) => (isCall(each) ? [] : [[link({ ...place, card }, breakable(each.title)), each.type]]);
  const tally = new Map();
  for (const { title } of calls) tally.set(title, (tally.get(title) ?? 0) + 1);
  const tallied = [...tally].sort((a, b) => b[1] - a[1]).map(([title, count]) => [title, `${count}`]);
  return [
    module
      ? heading("method", "module", lastName(module.cls) || moduleName(module.path), module.path)
      : heading(graph.kind, graph.kind, graph.name, graph.module),
    element("p", {}, facts.filter(Boolean).join(" · ")),
    place.module === undefined && [
      section("Signature", table(graph.cards.flatMap(endRows))),
      section("Source", place.graph !== flattened && sourceOfGraph(place.graph)),
      section("Attributes", table(Object.entries(graph.attrs).map(([name, value]) => [faint(name), value]))),
      section("Called from", table(graph.callers.map((caller) => [link(caller, breakable(graphName(caller.graph)))]))),
    ],
    section("Weights", module && table(module.weights)),
    section("Calls", calls.length > tally.size && table(tallied)),
    section("Class", module?.cls && element("code", {}, breakable(module.cls))),
    element("p", { class: "hint" }, HINT),
  ];
}

function showDetails(place) {
  const details = place.card === undefined ? graphDetails(place) : cardDetails(place);
  byId("details").replaceChildren(element("div", {}, details));
  byId("details").scrollTop = 0;
}
