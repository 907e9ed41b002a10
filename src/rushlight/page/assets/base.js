// What every page needs.

const byId = (id) => document.getElementById(id);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// Strings among the children become text nodes, so nothing that a model names is ever read as markup.
function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child) made.append(child);
  return made;
}

const classes = (flags) =>
  Object.keys(flags)
    .filter((name) => flags[name])
    .join(" ");

// The place on show lives in the address, so the back button and bookmarks work.
const address = (place) => `#${new URLSearchParams(Object.entries(place).filter(([, value]) => value !== undefined))}`;
const link = (place, ...children) => element("a", { href: address(place) }, children);
const tab = (place, current, text) => element("a", { href: address(place), class: classes({ current }) }, text);

function switchTheme() {
  const style = document.documentElement.style;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}
