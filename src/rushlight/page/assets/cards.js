// What is written on a card or a collapsed group, and how large that makes it.

const [LINE, PADDING_X, PADDING_Y, WORD_GAP] = [17, 12, 6, 10]; // as in page.css
const [WRAP_WIDTH, LONGEST_NAME, MOST_LINES] = [290, 32, 5];
const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `bold 12px ${getComputedStyle(byId("canvas")).fontFamily}`;

// A face is lines of words, each a [style, text]. A word is never broken or cut off, so neither is a shape.
const widthOf = (words) => words.reduce((sum, [, text]) => sum + ruler.measureText(text).width + WORD_GAP, -WORD_GAP);

// The end of a long path says the most.
function shortened(name) {
  return name.length <= LONGEST_NAME ? name : `…${name.slice(1 - LONGEST_NAME).replace(/^[^.]*\./, "")}`;
}

function fewOf(lines) {
  if (lines.length <= MOST_LINES) return lines;
  return [...lines.slice(0, MOST_LINES - 1), [["note", `and ${lines.slice(MOST_LINES - 1).length} more lines`]]];
}

function wrapped(words) {
  const lines = [];
  for (const word of words) {
    if (lines.length && widthOf([...lines.at(-1), word]) <= WRAP_WIDTH) lines.at(-1).push(word);
    else lines.push([word]);
  }
  return fewOf(lines);
}

// Only a list too long for a line is split into its items.
const listWords = (style, text) =>
  (widthOf([[style, text]]) > WRAP_WIDTH ? text.split(/(?<=,) /) : [text]).map((part) => [style, part]);

function cardFace({ title, label, attrs, weights, type, links }) {
  const heading = [["title", title], ["note", shortened(label)], ["room", links.length ? " " : ""]];
  const attributeWords = ([name, text, isDefault]) => listWords(isDefault ? "default" : "note", `${name}=${text}`);
  return [
    heading.filter(([, text]) => text),
    ...wrapped(attrs.flatMap(attributeWords)),
    ...fewOf(weights.map(([name, type]) => [["note", shortened(name)], ["note end", type]])),
    ...wrapped(listWords("type", type)),
  ];
}

// A list of like blocks goes by what it holds.
function classSummary({ cls, children }) {
  const isList = cls.includes(".container.") && children.length > 1;
  const isUniform = isList && children.every((child) => child.cls === children[0].cls);
  return isUniform ? `${children.length} × ${lastName(children[0].cls)}` : lastName(cls);
}

// It shows the last of the values that leave it.
function groupFace({ label, module, start, end }, { cards }) {
  const results = cards.slice(start, end).filter((card) => card.readers.at(-1) >= end);
  const { type } = results.at(-1) ?? cards[end - 1];
  const others = results.length > 1 ? [["note", `+${results.length - 1}`]] : [];
  const cls = module === null ? "" : classSummary(modules.get(module));
  return [
    [["title", module === null ? label : shortened(label)], ...(cls ? [["note", cls]] : []), ["room", " "]],
    ...wrapped([...listWords("type", type), ...others, ["note end", counted(end - start, "call")]]),
  ];
}

function sizeOf(face) {
  const width = 2 * (Math.ceil(largest(face.map(widthOf)) / 2) + PADDING_X);
  return { width, height: face.length * LINE + 2 * PADDING_Y };
}

function faceElements(face) {
  const wordElement = ([style, text]) => element("span", { class: style }, text);
  return face.map((words) => element("div", { class: "line" }, words.map(wordElement)));
}
