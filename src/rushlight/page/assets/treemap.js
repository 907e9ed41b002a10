// Draws the group that the address names. A place is { account, view, trail }.

const data = Object.entries(JSON.parse(byId("data").textContent));
const accounts = new Map(data.map(([name, charges]) => [name, withLoopsNamed(charges)]));
const LINE = 18; // as in treemap.css
const INSET = 3;
const LEGIBLE_AREA = 3000;
const HINT = "Click a box to open it. Escape goes back up.";

const titled = (word) => word[0].toUpperCase() + word.slice(1);
const percent = (part, whole) => `${((part.bytes / whole.bytes) * 100).toFixed(1)}%`;
const hueOf = (node) => 250 + 137.5 * node.trail.reduce((sum, rank) => sum + rank + 1, -1); // the golden angle

// One colour for nearly the whole map would say nothing, so such a group's parts get colours and rows of their own.
const dominates = (node, whole) => node.bytes > 0.8 * whole.bytes && chainFrom(node).at(-1).children.length > 0;

function nameOf(chain) {
  const parts = chain.map(({ name, isOverhead }, place) => {
    if (place === 0 || (name.startsWith(".") && !isOverhead)) return name;
    return name === chain[place - 1].name ? "" : ` › ${name}`;
  });
  return parts.join("");
}

function formatBytes(count) {
  const [unit, size] = Object.entries({ GB: 1e9, MB: 1e6, KB: 1e3 }).find(([, size]) => count >= size) ?? [];
  return unit ? `${(count / size).toFixed(1)} ${unit}` : `${count} B`;
}

function currentPlace() {
  const query = new URLSearchParams(location.hash.slice(1));
  const among = (known, name) => (known.has(query.get(name)) ? query.get(name) : undefined);
  const account = among(accounts, "account") ?? data[0][0];
  const view = among(VIEWS, "view") ?? (account === "code" ? "kernel" : "module");
  const root = treeOf(titled(account), accounts.get(account), view);
  const nodes = [root, ...nodesAlong(root, query.get("trail")?.match(/\d+/g) ?? [])];
  nodes.push(...chainFrom(nodes.pop()));
  return { account, view, nodes, of: (node) => ({ account, view, trail: node.trail.join("-") }) };
}

// A box leads to the nearest group around it that has something to show.
function* tiles(place, parent, box, depth, outerHue) {
  const sizes = parent.children.map((child) => child.bytes);
  const boxes = squarify(sizes, box);
  for (const [rank, child] of parent.children.entries()) {
    const { x, y, width, height } = boxes[rank];
    const inside = { x: x + INSET, y: y + LINE, width: width - 2 * INSET, height: height - LINE - INSET };
    const chain = chainFrom(child);
    const last = chain.at(-1);
    const largestPart = (inside.width * inside.height * (last.children[0]?.bytes ?? 0)) / last.bytes;
    const isOpen = inside.width > 70 && inside.height > 2 * LINE && largestPart > LEGIBLE_AREA;
    const isFrame = isOpen && outerHue === undefined && dominates(child, place.nodes.at(-1));
    const hue = outerHue ?? hueOf(child);
    const hasFigure = isOpen ? width > 130 : width > 56 && height >= 2 * LINE;
    const isPath = place.view === "ranking" && child.trail.length === 1; // The end of a path says the most.
    const name = isPath ? element("bdi", {}, child.name) : nameOf(chain);
    const tile = link(
      place.of(last.children.length ? last : parent),
      width > 36 && height >= LINE && element("span", { class: classes({ path: isPath }) }, name),
      hasFigure && element("span", { class: "figure" }, formatBytes(child.bytes)),
    );
    tile.className = classes({ tile: true, group: isOpen, frame: isFrame, overhead: child.isOverhead });
    tile.style.cssText = `left: ${x}px; top: ${y}px; width: ${width}px; height: ${height}px;
      --depth: ${depth}; --hue: ${hue}`;
    const whole = place.nodes[0];
    tile.title = `${nameOf(nodesAlong(whole, last.trail))}: ${counted(child.bytes, "byte")}, ${percent(child, whole)}`;
    yield tile;
    if (isOpen) yield* isFrame ? tiles(place, last, inside, 0) : tiles(place, last, inside, depth + 1, hue);
  }
}

// What follows the first name in a chain goes on a line of its own.
function sizeRow(place, chain, part, whole) {
  const [name, ...rest] = chain.split(" › ");
  const parts = name.split(/(?<=\.)(?=\D)/).map((each) => [each, element("wbr", {})]);
  const row = link(
    place,
    element("span", { class: "name", title: chain }, parts, element("small", {}, rest.join(" › "))),
    element("span", {}, part.bytes.toLocaleString("en")),
    element("span", { class: "faint" }, percent(part, whole)),
  );
  row.style.setProperty("--share", percent(part, whole));
  return row;
}

function* rows(place, parent, indent = 0) {
  const whole = place.nodes.at(-1);
  for (const child of parent.children) {
    const isFrame = dominates(child, whole);
    const row = sizeRow(place.of(child), nameOf(chainFrom(child)), child, whole);
    row.className = classes({ size: true, frame: isFrame, overhead: child.isOverhead });
    row.style.cssText += `--hue: ${hueOf(child)}; --indent: ${indent}`;
    yield row;
    if (isFrame) yield* rows(place, chainFrom(child).at(-1), indent + 1);
  }
}

// Who needs the kernel or operator that is open. Each leads to that module's own bytes.
function moduleRows({ account, view, nodes }) {
  const node = nodes.at(-1);
  const needing = ranked(node.charges, moduleName).filter(([name]) => name !== NO_MODULE);
  if (!["kernel", "operator"].includes(view) || node === nodes[0] || !needing.length) return [];
  const ranking = treeOf(account, accounts.get(account), "ranking").children;
  const moduleRow = ([name, bytes]) => {
    const trail = ranking.findIndex((each) => each.name === name);
    const row = sizeRow({ account, view: "ranking", trail }, name, { bytes }, node);
    row.className = "size overhead needing";
    return row;
  };
  return [element("h2", {}, `Needed by ${counted(needing.length, "module")}`), ...needing.map(moduleRow)];
}

const fill = (id, children) => byId(id).replaceChildren(...children);

function show() {
  const place = currentPlace();
  const { account, view, nodes } = place;
  const node = nodes.at(-1);
  const shown = node.children.length ? node : { ...node, children: [node] };
  const accountTab = ([name, charges]) =>
    tab({ account: name }, name === account, `${titled(name)} ${formatBytes(totalOf(charges))}`);
  const viewTab = (name) =>
    tab({ account, view: name }, name === view, name === "ranking" ? "modules, ranked" : `by ${name}`);
  const notes = shown.children.filter((child) => child.isOverhead && OVERHEADS.has(child.name));
  fill("accounts", [...accounts].map(accountTab));
  fill("views", [...VIEWS.keys()].map(viewTab));
  fill("path", nodes.map((each) => link(place.of(each), each.name)));
  fill("rows", [
    ...rows(place, shown),
    element("p", {}, `${counted(node.bytes, "byte")} in all`),
    ...notes.map(({ name }) => element("p", { class: "faint" }, `${name} ${OVERHEADS.get(name)}`)),
    ...moduleRows(place),
  ]);
  const { clientWidth: width, clientHeight: height } = byId("map");
  fill("map", [...tiles(place, shown, { x: 0, y: 0, width, height }, 0)]);
  byId("status").textContent = HINT;
}

function goUp() {
  const place = currentPlace();
  const around = place.nodes.slice(0, -1).findLast((node) => node.children.length > 1);
  if (around) location.hash = address(place.of(around));
}

byId("map").onpointerover = (event) => (byId("status").textContent = event.target.closest(".tile")?.title ?? HINT);
byId("map").onpointerleave = () => (byId("status").textContent = HINT);
byId("theme").onclick = switchTheme;
document.onkeydown = (event) => event.key === "Escape" && goUp();
window.onresize = show;
window.onhashchange = () => {
  show();
  byId("rows").scrollTop = 0;
};
show();
