// The form's controls. A binding has the value with its path and rules, and takes changes by `type` or `pick`.

import { h } from "../common/dom.js";

const attributesOf = ({ path }, place = "") => ({
  "aria-label": path.at(-1),
  "data-focus": JSON.stringify(path[0] === "nodes" ? path.slice(2) : path) + place, // outlasts a new id
  spellcheck: "false",
  autocomplete: "off",
});

/** What is typed between entering a control and leaving it is one step to undo. */
function typing(binding, element, valueNow) {
  let group = crypto.randomUUID();
  element.addEventListener("focusin", () => (group = crypto.randomUUID()));
  element.addEventListener("input", () => binding.type(valueNow(), group));
  return element;
}

/** A control whose text counts only when it is complete has the class `unfinished` until then. */
function finishing(element, finish) {
  let finished = element.value;
  const mark = () => element.classList.toggle("unfinished", element.value !== finished);
  element.addEventListener("input", mark);
  element.addEventListener("revert", () => {
    element.value = finished;
    element.dispatchEvent(new Event("input", { bubbles: true }));
  });
  element.addEventListener("change", async () => {
    const before = finished;
    if (element.value === before) return;
    finished = element.value;
    mark();
    try {
      await finish(finished);
    } catch (failure) {
      element.value = finished = before;
      throw failure;
    }
  });
  return element;
}

export function textBox(binding, isNumber) {
  const { value, rules, list } = binding;
  const text = typeof value === "object" && value !== null ? JSON.stringify(value) : String(value ?? "");
  const attributes = { ...attributesOf(binding), value: text, placeholder: rules.default };
  const element =
    isNumber || list
      ? h("input", { ...attributes, list, inputmode: isNumber && "decimal" })
      : h("textarea", { ...attributes, rows: 1 });
  // Text that is no number is sent as it is, so that the finding can say so.
  const parsed = () =>
    isNumber && element.value.trim() && Number.isFinite(Number(element.value))
      ? Number(element.value)
      : element.value;
  return typing(binding, element, () => (element.value === "" ? undefined : parsed()));
}

/** A row for each word, and an empty one at the end for the next. */
export function wordList(binding) {
  const row = (value, index) => {
    const attributes = { ...attributesOf(binding, index), value, placeholder: "Add…" };
    return binding.list
      ? h("input", { ...attributes, list: binding.list })
      : h("textarea", { ...attributes, rows: 1 });
  };
  const element = h("div.rows", {}, [...binding.value, ""].map(row));
  element.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey) return;
    event.preventDefault();
    event.target.nextSibling?.focus();
  });
  return typing(binding, element, () => {
    if (element.lastChild.value) element.append(row("", element.children.length));
    const words = [...element.children].map((each) => each.value).filter((word) => word.trim());
    return words.length ? words : undefined;
  });
}

export function choice(binding) {
  const { rules, value, pick } = binding;
  const words = [...new Set([...rules.enum, String(value ?? "")])].filter(Boolean);
  return h(
    "select",
    {
      ...attributesOf(binding),
      value: value ?? "",
      onchange: ({ target }) => pick(target.value || undefined),
    },
    h("option", { value: "" }, rules.default ? `${rules.default} (default)` : "not set"),
    words.map((word) => h("option", { value: word }, word)),
  );
}

export function switchBox(binding) {
  const checked = (binding.value ?? binding.rules.default) === true;
  return h("input", {
    ...attributesOf(binding),
    type: "checkbox",
    role: "switch",
    checked,
    onchange: ({ target }) => binding.pick(target.checked),
  });
}

/** For free values that no other control can hold. */
export function jsonBox(binding) {
  const value = JSON.stringify(binding.value, null, 2);
  const element = h("textarea.code", { ...attributesOf(binding), value });
  return finishing(element, (text) => {
    try {
      element.setCustomValidity("");
      binding.pick(JSON.parse(text));
    } catch (error) {
      element.setCustomValidity(error.message);
      element.reportValidity();
    }
  });
}

/** A name takes effect when it is complete, since others refer to it. */
export function nameBox(name, label, rename) {
  const element = h("input.rename", {
    value: name,
    "aria-label": label,
    "data-focus": label,
    spellcheck: "false",
    autocomplete: "off",
  });
  // A name is never blank, nor has it space around it.
  element.addEventListener("change", () => {
    element.value = element.value.trim() || name;
    element.classList.remove("unfinished");
  });
  return finishing(element, rename);
}
