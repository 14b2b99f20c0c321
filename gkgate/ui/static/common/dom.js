// Building elements. Text only ever becomes a text node: the page's policy forbids parsing markup at all.

const SVG = "http://www.w3.org/2000/svg";
const PROPERTIES = new Set(["value", "checked"]);

/** `tag` may carry classes, as in "button.primary". Attributes named on… are listeners. */
export function h(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  return dressed(document.createElement(name), classes, attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  return dressed(document.createElementNS(SVG, name), classes, attributes, children);
}

function dressed(element, classes, attributes, children) {
  element.classList.add(...classes.filter(Boolean));
  fill(element, children);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (PROPERTIES.has(name)) element[name] = value;
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return element;
}

/** Replace the children. Lists are flattened, and whatever is falsy is left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
}

const drawnFrom = new WeakMap();

/** Fill the element anew only if `data` differs from last time, so that polling disturbs nothing. */
export function redraw(element, data, draw) {
  const signature = JSON.stringify(data);
  if (drawnFrom.get(element) === signature) return;
  drawnFrom.set(element, signature);
  keepingFocus(element, () => fill(element, draw()));
}

/** Controls with the same data-focus before and after `change` count as one. */
export function keepingFocus(container, change) {
  const before = container.contains(document.activeElement) ? document.activeElement : null;
  const caret = before?.selectionStart;
  change();
  if (!before || before.isConnected) return;
  const after = [...container.querySelectorAll("[data-focus]")].find(
    (each) => each.dataset.focus === before.dataset.focus,
  );
  after?.focus({ preventScroll: true });
  if (caret != null) after?.setSelectionRange?.(caret, caret);
}
