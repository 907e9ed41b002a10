// Nests an account's charges by kernel, operator or module.

const MOST_NOTED = 3;
const NO_MODULE = "(any model)"; // in a shared runtime
const OVERHEADS = new Map([
  ["(runtime)", "The entry points, and the loop that runs the steps."],
  ["(headers)", "What the file's format needs."],
  ["(padding)", "Gaps that align what follows them."],
  ["(task)", "The task's tokenizer, front end and decoding loop, with their tables and buffers."],
  ["(idle)", "Gaps between the buffers that are alive when the workspace is fullest."],
]);

// A module is a group within its parent's. Its name keeps the dot, which joins the two where they are drawn as one.
const modulePath = ({ module }) => module.split(/(?=\.)/).map((name) => name || "(top)");

const moduleName = ({ module }) => module || "(top)";

// Each gives the names of the groups that a charge lies in, outermost first.
const VIEWS = new Map([
  ["kernel", (charge) => [charge.kernel, charge.symbol, charge.operator, ...modulePath(charge)]],
  ["operator", (charge) => [charge.operator, charge.kernel, ...modulePath(charge)]],
  ["module", (charge) => [...modulePath(charge), charge.operator, charge.kernel]],
  ["ranking", (charge) => [moduleName(charge), charge.operator, charge.kernel]],
]);

const branch = (name) => ({ name, bytes: 0, charges: [], children: new Map() });
const totalOf = (items) => items.reduce((sum, item) => sum + item.bytes, 0);

// Pairs of a name and its bytes, largest first. Bytes that no operator needs are left out.
function ranked(charges, nameOf) {
  const sums = new Map();
  for (const charge of charges.filter(({ operator }) => !OVERHEADS.has(operator))) {
    sums.set(nameOf(charge), (sums.get(nameOf(charge)) ?? 0) + charge.bytes);
  }
  return [...sums].sort((a, b) => b[1] - a[1]);
}

// A generated loop's name is only a number, so its operators are added to it, as in the terminal.
function withLoopsNamed(charges) {
  const names = new Map();
  for (const loop of new Set(charges.map(({ kernel }) => kernel).filter((kernel) => kernel.startsWith("rl_loop")))) {
    const own = charges.filter(({ kernel }) => kernel === loop);
    const operators = ranked(own, ({ operator }) => operator.replace(/^aten::/, "")).map(([name]) => name);
    const noted = [...operators.slice(0, MOST_NOTED), ...(operators.length > MOST_NOTED ? ["..."] : [])];
    if (noted.length) names.set(loop, `${loop} [${noted.join(", ")}]`);
  }
  const named = (name) => names.get(name) ?? name;
  return charges.map((charge) => ({ ...charge, kernel: named(charge.kernel), symbol: named(charge.symbol) }));
}

function treeOf(name, charges, view) {
  const root = { ...branch(name), charges };
  for (const charge of charges) {
    const isOverhead = OVERHEADS.has(charge.kernel);
    const names = isOverhead ? [charge.kernel, charge.symbol] : VIEWS.get(view)(charge);
    let node = root;
    root.bytes += charge.bytes;
    for (const each of names.filter(Boolean)) {
      if (!node.children.has(each)) node.children.set(each, { ...branch(each), isOverhead });
      node = node.children.get(each);
      node.bytes += charge.bytes;
      node.charges.push(charge);
    }
  }
  return settled(root, []);
}

// Sorts the children, largest first, and gives each node its trail: the ranks that lead to it from the root.
function settled(node, trail) {
  const children = [...node.children.values()];
  const own = node.bytes - totalOf(children);
  if (own && children.length) children.push({ ...branch("(itself)"), bytes: own });
  children.sort((a, b) => b.bytes - a.bytes);
  return { ...node, trail, children: children.map((child, rank) => settled(child, [...trail, rank])) };
}

// A group of one says nothing of its own, so it is drawn as one with what it holds.
function chainFrom(node) {
  return node.children.length === 1 ? [node, ...chainFrom(node.children[0])] : [node];
}

// The nodes below `node` that a trail passes, as far as it leads anywhere.
function nodesAlong(node, [rank, ...rest]) {
  const child = node.children[rank];
  return child ? [child, ...nodesAlong(child, rest)] : [];
}
