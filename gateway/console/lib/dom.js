// Builds elements, and brings those on screen up to date without disturbing the reader.
//
// Strings become text nodes and attribute values, and nothing here parses markup. That is what
// keeps a player's name or a query from ever being more than text.

const SVG = "http://www.w3.org/2000/svg";
const HANDLERS = ["onclick", "onsubmit", "oninput", "onchange", "onscroll"];
// A list whose rows come and go stands still while someone is about to pick one.
const HELD = ".moving:has(a:hover, a:focus-visible)";

/** `h("td.number", { title }, child, ...)`. The attributes may be left out. */
export function h(selector, ...rest) {
  return build((tag) => document.createElement(tag), selector, rest);
}

/** As `h`, for the parts of a drawing. */
export function svg(selector, ...rest) {
  return build((tag) => document.createElementNS(SVG, tag), selector, rest);
}

function build(create, selector, children) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(name)) element[name] = value;
    else if (isShown(value)) element.setAttribute(name, value === true ? "" : value);
  }
  if (classes.length) element.classList.add(...classes);
  element.append(...nodes(children));
  return element;
}

function isShown(value) {
  return value !== null && value !== undefined && value !== false;
}

function nodes(children) {
  return [children]
    .flat(Infinity)
    .filter((child) => isShown(child) && child !== "")
    .map((child) => (child instanceof Node ? child : new Text(child)));
}

/**
 * Makes `parent` hold `children`, keeping the elements that it has wherever it can, so that focus,
 * selection, scrolling and what has been typed all stay. A `data-key` keeps an element's identity
 * while others come and go before it.
 */
export function patch(parent, children) {
  let next = parent.firstChild;
  for (const wanted of nodes(children)) {
    const kept = counterpart(wanted, next);
    if (!kept) {
      parent.insertBefore(wanted, next);
      continue;
    }
    removeBetween(next, kept);
    update(kept, wanted);
    next = kept.nextSibling;
  }
  removeBetween(next, null);
}

function counterpart(wanted, first) {
  const key = wanted.dataset?.key;
  const isAlike = (node) => node.nodeName === wanted.nodeName && node.dataset?.key === key;
  for (let node = first; node; node = node.nextSibling) {
    if (isAlike(node)) return node;
    if (key === undefined) break;
  }
  return null;
}

function removeBetween(first, end) {
  for (let node = first; node !== end; ) {
    const following = node.nextSibling;
    node.remove();
    node = following;
  }
}

function update(kept, wanted) {
  if (kept instanceof Text) {
    if (kept.data !== wanted.data) kept.data = wanted.data;
    return;
  }
  if (kept.matches(HELD)) return;
  for (const name of kept.getAttributeNames()) {
    if (name !== "open" && !wanted.hasAttribute(name)) kept.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (kept.getAttribute(name) !== value) kept.setAttribute(name, value);
  }
  for (const name of HANDLERS) kept[name] = wanted[name];
  patch(kept, [...wanted.childNodes]);
}
