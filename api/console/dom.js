// Views describe the page with `h`, and `patch` changes only what differs, so that focus,
// selection and scrolling outlast a refresh. A string can only ever become a text node.

/** @typedef {{tag: string, props: Props, children: Shape[]}} ElementShape */
/** @typedef {ElementShape | string} Shape */
/** @typedef {Shape | number | false | null | undefined | Children} Child */
/** @typedef {{[index: number]: Child, length: number}} Children */
/**
 * Attributes, and besides: `key`, which tells siblings apart as they move; `on…` handlers; `style`,
 * as an object; and `onpatched`, which is given the element after each patch.
 * @typedef {Record<string, any>} Props
 */

const SVG_TAGS = new Set(["svg", "path"]);
// They could hide or reorder the text around them.
const CONTROLS = /\r(?!\n)|[^\P{Cc}\t\r\n]|[\u202a-\u202e\u2066-\u2069]/gu;

/** @type {WeakMap<Node, ElementShape>} */
const shapes = new WeakMap();

/**
 * @param {string} selector A tag and its classes, as in `td.number`.
 * @param {Props} [props]
 * @param {...Child} children
 * @returns {ElementShape}
 */
export function h(selector, props = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const className = [...classes, props.class].filter(Boolean).join(" ") || undefined;
  return { tag, props: { ...props, class: className }, children: flatten(children) };
}

/**
 * Makes `parent` hold exactly `content`.
 * @param {Element} parent
 * @param {Child} content
 */
export function patch(parent, content) {
  const selection = getSelection();
  const selected = selection?.type === "Range" ? selection.getRangeAt(0) : undefined;
  patchChildren(parent, flatten([content]), selected);
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * A handler of `input` or `change` that wants only the control's value.
 * @param {(value: string) => unknown} take
 */
export function withValue(take) {
  return (/** @type {{target: HTMLInputElement}} */ event) => take(event.target.value);
}

/** @param {Child[]} children @returns {Shape[]} */
function flatten(children) {
  return children.flatMap((child) => {
    if (Array.isArray(child)) return flatten(child);
    if (typeof child === "number") return String(child);
    if (!child) return [];
    return typeof child === "string"
      ? child.replace(CONTROLS, escapeControl)
      : /** @type {ElementShape} */ (child);
  });
}

/** @param {string} character */
function escapeControl(character) {
  const code = character.charCodeAt(0).toString(16);
  return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
}

/** Siblings with the same identity are paired in order. @param {Shape} [shape] */
function identity(shape) {
  if (typeof shape !== "object") return "#text";
  return `${shape.tag} ${shape.props.key ?? shape.props.class?.split(" ")[0] ?? ""}`;
}

/** @param {Element} parent @param {Shape[]} wanted @param {Range} [selected] */
function patchChildren(parent, wanted, selected) {
  const unused = Map.groupBy(parent.childNodes, (node) => identity(shapes.get(node)));
  const nodes = wanted.map((shape) => unused.get(identity(shape))?.shift() ?? create(shape));
  for (const node of [...unused.values()].flat()) remove(node);
  arrange(parent, nodes, selected);
  wanted.forEach((shape, index) => {
    const node = nodes[index];
    if (typeof shape !== "string") patchElement(/** @type {HTMLElement} */ (node), shape, selected);
    else if (node.nodeValue !== shape && !isSelected(node, selected)) node.nodeValue = shape;
  });
}

/** Selected text stays as it is, so that it can be copied. @param {Node} node @param {Range} [selected] */
function isSelected(node, selected) {
  return node.nodeValue !== "" && selected?.intersectsNode(node);
}

/** @param {Shape} shape @returns {ChildNode} */
function create(shape) {
  if (typeof shape === "string") return document.createTextNode("");
  return SVG_TAGS.has(shape.tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", shape.tag)
    : document.createElement(shape.tag);
}

/** Hands the focus to the nearest region, or Tab would start from the top. @param {ChildNode} node */
function remove(node) {
  const heir = node.contains(document.activeElement) && node.parentElement?.closest("[tabindex]");
  node.remove();
  if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
}

/**
 * A node that moves loses focus and selection, so the others move around the one that has them.
 * @param {Element} parent @param {ChildNode[]} nodes @param {Range} [selected]
 */
function arrange(parent, nodes, selected) {
  const held = selected?.startContainer ?? document.activeElement;
  let place = parent.firstChild;
  for (const node of nodes) {
    if (node === place || node.contains(held)) place = node.nextSibling;
    else parent.insertBefore(node, place);
  }
}

/** @param {HTMLElement} element @param {ElementShape} shape @param {Range} [selected] */
function patchElement(element, shape, selected) {
  const before = shapes.get(element);
  if (before === shape) return;
  shapes.set(element, shape);
  // Children first: a select's value needs its options.
  patchChildren(element, shape.children, selected);
  for (const name of Object.keys({ ...before?.props, ...shape.props })) {
    if (shape.props[name] !== before?.props[name]) setProp(element, name, shape.props[name]);
  }
  // The user may have chosen a value that did not take effect.
  if ("value" in shape.props && Reflect.get(element, "value") !== shape.props.value) {
    setProp(element, "value", shape.props.value);
  }
  shape.props.onpatched?.(element);
}

/** @param {HTMLElement} element @param {string} name @param {any} value */
function setProp(element, name, value) {
  if (name === "key" || name === "onpatched") return;
  if (name === "style") Object.assign(element.style, value);
  else if (name === "value" || name.startsWith("on")) Reflect.set(element, name, value ?? null);
  else if (value === undefined || (value === false && !name.startsWith("aria-"))) {
    element.removeAttribute(name);
  } else element.setAttribute(name, String(value));
}
