// Nests an account's charges by kernel, operator or module.

const OVERHEADS = new Map([
  ["(runtime)", "The entry points, and the loop that runs the steps."],
  ["(headers)", "What the file's format needs."],
  ["(padding)", "Gaps that align what follows them."],
  ["(task)", "The task's tokenizer, front end and decoding loop, with their tables and buffers."],
  ["(idle)", "Gaps between the buffers that are alive when the workspace is fullest."],
]);

// A module is a group within its parent's. Its name keeps the dot, which joins the two where they are drawn as one.
const modulePath = ({ module }) => module.split(/(?=\.)/).map((name) => name || "(top)");

// Each gives the names of the groups that a charge lies in, outermost first.
const VIEWS = new Map([
  ["kernel", (charge) => [charge.kernel, charge.symbol, charge.operator, ...(charge.symbol ? [] : modulePath(charge))]],
  ["operator", (charge) => [charge.operator, charge.kernel, ...modulePath(charge)]],
  ["module", (charge) => [...modulePath(charge), charge.operator, charge.kernel]],
]);

const branch = (name) => ({ name, bytes: 0, children: new Map() });
const totalOf = (items) => items.reduce((sum, item) => sum + item.bytes, 0);

function treeOf(name, charges, view) {
  const root = branch(name);
  for (const charge of charges) {
    const isOverhead = OVERHEADS.has(charge.kernel);
    const names = isOverhead ? [charge.kernel, charge.symbol] : VIEWS.get(view)(charge);
    let node = root;
    root.bytes += charge.bytes;
    for (const each of names.filter(Boolean)) {
      if (!node.children.has(each)) node.children.set(each, { ...branch(each), isOverhead });
      node = node.children.get(each);
      node.bytes += charge.bytes;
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
