// A form for any part of a graph, built from the JSON Schema. It knows no field by name.

import { h } from "../common/dom.js";
import { iconButton, withCode } from "../common/parts.js";
import { choice, jsonBox, nameBox, switchBox, textBox, wordList } from "./controls.js";
import { isMap, listOf, mapOf, own } from "./session.js";

export class Form {
  /** Fields that were asked for and have no value yet, as JSON paths. */
  revealed = new Set();

  /**
   * `suggest(path)` names a datalist; `rebuild(path)` draws the form again with the focus on that field;
   * `firstFields(path)` are always shown in a map; `alongWith(path)` are edits that go with a new entry.
   */
  constructor(schema, { session, suggest, rebuild, firstFields, alongWith }) {
    Object.assign(this, { schema, session, suggest, rebuild, firstFields, alongWith });
  }

  resolved(rules = {}) {
    const named = rules.$ref && this.schema.$defs[rules.$ref.split("/").pop()];
    return named ? { ...this.resolved(named), ...rules } : rules;
  }

  /**
   * The fields in `first`, those that are required or have a value, and a way to add the others.
   * The field `kept` stays in the file when it is emptied.
   */
  fields(unresolved, value, path, { first = this.firstFields(path), hidden = [], kept } = {}) {
    const rules = this.resolved(unresolved);
    const known = rules.properties ?? {};
    const isWanted = (key) =>
      rules.required?.includes(key) ||
      own(value, key) !== undefined ||
      this.revealed.has(JSON.stringify([...path, key]));
    const keys = [
      ...new Set([...first, ...Object.keys(known).filter(isWanted), ...Object.keys(value)]),
    ].filter((key) => !hidden.includes(key));
    const others = Object.keys(known).filter(
      (key) => !keys.includes(key) && !hidden.includes(key) && !known[key].deprecated,
    );
    const isOpen = !rules.properties || isMap(rules.additionalProperties);
    return h(
      "div.fields",
      {},
      keys.map((key) => {
        const options = {
          isNamedByUser: !own(known, key),
          isRequired: key === kept || rules.required?.includes(key),
          isFixed: first.includes(key),
        };
        return this.#field(
          own(known, key) ?? mapOf(rules.additionalProperties),
          own(value, key),
          [...path, key],
          options,
        );
      }),
      others.length > 0 && this.#fieldAdder(others, path),
      isOpen && this.#entryAdder(mapOf(rules.additionalProperties), value, path),
    );
  }

  #field(unresolved, value, path, { isNamedByUser, isRequired, isFixed }) {
    const rules = this.resolved(unresolved);
    const key = path.at(-1);
    const remove = () => {
      this.revealed.delete(JSON.stringify(path));
      return this.session().edit(() => [{ unset: path }]);
    };
    const rename = (name) => this.session().edit(() => [{ rename: path, to: name }]);
    return h(
      "div.field",
      { "data-path": path.join(".") },
      h(
        "div.heading",
        {},
        isNamedByUser ? nameBox(key, `Name of ${key}`, rename) : h("span.name.code", {}, key),
        !isRequired && !isFixed && iconButton(`Remove ${key}`, "cross", remove),
      ),
      !isNamedByUser && rules.description && h("span.help", {}, withCode(rules.description)),
      this.#control(rules, value, path, isRequired || isNamedByUser),
      h("div.findings.stack"),
    );
  }

  #control(rules, value, path, mustStay) {
    const types = [rules.type ?? []].flat();
    const held = Array.isArray(value) ? "array" : typeof value;
    const fits = types.includes(held) || (!types.length && value != null);
    let type = types[0] ?? "string";
    if (fits) type = held;
    else if (held === "string" && types.includes("array")) type = "array"; // a lone word
    function editOf(next) {
      if (next !== undefined) return { set: path, value: next };
      if (!mustStay) return { unset: path };
      return { set: path, value: type === "array" ? [] : "" };
    }
    const binding = {
      path,
      rules,
      value,
      list: this.suggest(path),
      type: (next, group) => this.session().type(editOf(next), group),
      pick: (next) => this.session().edit(() => [editOf(next)]),
    };
    const items = this.resolved(rules.items);
    if (rules.enum) return choice(binding);
    if (["string", "integer", "number"].includes(type)) return textBox(binding, type !== "string");
    if (type === "array" && items.type !== "object" && listOf(value).every((each) => typeof each === "string"))
      return wordList({ ...binding, value: listOf(value) });
    // A value of the wrong shape is shown as it is, since an empty control would overwrite it.
    if (value != null && !fits) return jsonBox(binding);
    if (type === "boolean") return switchBox(binding);
    if (type === "object")
      return h("div.nested", {}, this.fields({ ...rules, ...this.resolved(rules.then) }, mapOf(value), path));
    if (items.type === "object" && listOf(value).every(isMap)) return this.#itemList(items, listOf(value), path);
    return jsonBox(binding);
  }

  #itemList(rules, items, path) {
    const edit = (one) => () => this.session().edit(() => [one]);
    const fresh = this.#initial(rules);
    const addition = items.length
      ? { set: [...path, items.length], value: fresh }
      : { set: path, value: [fresh] };
    return h(
      "div.stack",
      {},
      items.map((item, index) =>
        h(
          "div.nested.item",
          {},
          iconButton(`Remove item ${index + 1}`, "trash", edit({ unset: [...path, index] })),
          this.fields(rules, item, [...path, index]),
        ),
      ),
      h("button.adder", { type: "button", onclick: edit(addition) }, "Add an item"),
    );
  }

  #fieldAdder(keys, path) {
    const reveal = ({ target }) => {
      this.revealed.add(JSON.stringify([...path, target.value]));
      this.rebuild([...path, target.value]);
    };
    const options = keys.map((key) => h("option", { value: key }, key));
    return h(
      "select.adder",
      { "aria-label": `Add a field to ${path.at(-1) ?? "the graph"}`, onchange: reveal },
      h("option", { value: "" }, "Add a field…"),
      options,
    );
  }

  #entryAdder(rules, value, path) {
    const box = nameBox("", `Add an entry to ${path.at(-1)}`, async (name) => {
      if (own(value, name) === undefined)
        await this.session().edit(() => [
          { set: [...path, name], value: this.#initial(rules) },
          ...this.alongWith([...path, name]),
        ]);
      this.rebuild([...path, name]);
    });
    box.className = "adder";
    box.placeholder = "Add by name…";
    return box;
  }

  #initial(unresolved) {
    const rules = this.resolved(unresolved);
    if (rules.type !== "object") return rules.enum?.[0] ?? "";
    return Object.fromEntries(
      (rules.required ?? []).map((key) => [key, this.#initial(rules.properties[key])]),
    );
  }
}
