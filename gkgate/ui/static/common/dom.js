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
  afterClick(element, () => {
    const signature = JSON.stringify(data);
    if (drawnFrom.get(element) === signature) return;
    drawnFrom.set(element, signature);
    keepingFocus(element, () => fill(element, draw()));
  });
}

let pressed = null; // the control that the pointer is down on
const postponed = new Map(); // the latest change for each container of it

/** A control that is replaced between press and release gets no click, so such a change waits. */
export function afterClick(container, change) {
  postponed.delete(container);
  if (container.contains(pressed)) postponed.set(container, change);
  else change();
}

function onPress({ button, target }) {
  release();
  if (button === 0) pressed = target.closest("button, a, summary, label, [type=checkbox]");
}

function release() {
  pressed = null;
  for (const [container, change] of postponed) afterClick(container, change);
}

addEventListener("pointerdown", onPress, { capture: true });
for (const type of ["pointerup", "pointercancel"]) {
  addEventListener(type, () => {
    const released = pressed;
    setTimeout(() => pressed === released && release()); // the click comes after this event
  });
}

/** Controls with the same data-focus before and after `change` count as one. */
export function keepingFocus(container, change) {
  const before = container.contains(document.activeElement) ? document.activeElement : null;
  const { selectionStart, selectionEnd, selectionDirection } = before ?? {};
  change();
  if (!before || before.isConnected) return;
  const after = [...container.querySelectorAll("[data-focus]")].find(
    (each) => each.dataset.focus === before.dataset.focus,
  );
  after?.focus({ preventScroll: true });
  if (selectionStart != null) after?.setSelectionRange?.(selectionStart, selectionEnd, selectionDirection);
}
