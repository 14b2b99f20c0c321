// The panel beside the canvas: the selection's fields, with each finding under the field that it is about.

import { afterClick, fill, h, keepingFocus, redraw } from "../common/dom.js";
import { icon } from "../common/icons.js";
import { button, counted, findingNote, iconButton, note } from "../common/parts.js";
import { nameBox } from "./controls.js";
import { Form } from "./form.js";
import { isMap, listOf, mapOf } from "./session.js";

const FIRST_FIELDS = {
  agent: ["agent", "model", "objective", "depend_on", "evidence"],
  run: ["run", "depend_on", "evidence"],
  graph: ["graph", "depend_on"],
};
const SUGGESTIONS = [
  [/\.agent$/, "agents"],
  [/\.(depend_on|briefs_from|nodes)$|^(nodes\..*\.)?routes\.[^.]+$/, "nodes"],
  [/(_keys|\.gate_evidence|\.evidence|\.criteria)$/, "keys"],
];

const isCriterion = (path) => path.length === 3 && path[0] === "evidence" && path[1] === "criteria";

export class Inspector {
  #isStale = false;
  #header = h("header");
  #general = h("div.findings.stack");
  #body = h("div.stack.roomy");
  #required = h("div.required");
  #lists = h("div", { hidden: true });
  element = h(
    "aside.panel",
    { "aria-label": "Inspector" },
    this.#header,
    h("div.scroll", {}, this.#general, this.#body),
    this.#lists,
  );

  constructor(editor) {
    this.editor = editor;
    this.form = new Form(editor.project.schema, {
      session: () => editor.session,
      suggest: (path) => SUGGESTIONS.find(([pattern]) => pattern.test(path.join(".")))?.[1],
      firstFields: (path) => (isCriterion(path) ? ["description", "command"] : []),
      // A criterion must be for a key that the graph has.
      alongWith: (path) =>
        isCriterion(path) && !this.#keys().includes(path[2]) ? [this.#requiring(path[2], true)] : [],
      rebuild: (path) => {
        this.draw();
        const field = [...this.#body.querySelectorAll(".field")].find(
          (each) => each.dataset.path === path.join("."),
        );
        field?.querySelector("input:not(.rename), textarea, select")?.focus();
      },
    });
    this.element.addEventListener("input", () => this.#isStale && this.draw(true));
  }

  /** For a new selection. */
  drawFromTop() {
    this.draw();
    this.#body.parentElement.scrollTop = 0;
  }

  /** After an echo of what was typed, only what follows from it is drawn. */
  draw(isEcho = false) {
    this.#isStale ||= !isEcho;
    afterClick(this.element, () => {
      if (!this.editor.session.view) return;
      // Building the form anew would cut short a name that is being typed, so that waits.
      if (this.#isStale && !this.isUnfinished) this.#build();
      this.#drawFindings();
      this.#drawRequired();
      this.#drawSuggestions();
    });
  }

  /** Whether the field in focus holds text that is not in the graph yet. */
  get isUnfinished() {
    return Boolean(this.element.querySelector(".unfinished:focus"));
  }

  #build() {
    this.#isStale = false;
    const [header, body] = this.#partsOf(this.editor.selection);
    keepingFocus(this.element, () => {
      fill(this.#header, header);
      fill(this.#body, body);
    });
    this.#body.querySelector('[aria-label="evidence"]')?.parentElement.after(this.#required);
  }

  #partsOf({ nodes, wire, group }) {
    if (nodes?.length > 1) return this.#several(nodes);
    if (nodes) return this.#node(nodes[0]);
    if (wire) return this.#wire(wire);
    if (group >= 0) return this.#group(group);
    return this.#graph();
  }

  #graph() {
    const { data, scene } = this.editor.session.view;
    const header = [
      icon("file"),
      h("h2", {}, scene.name || this.editor.session.file),
      h("span.help", {}, counted(scene.cards.length, "node")),
    ];
    const options = {
      first: scene.cards.length ? ["metadata", "topology", "evidence"] : ["evidence", "metadata"],
      hidden: ["nodes", "loops", "apiVersion", "kind"],
    };
    return [header, data && this.form.fields(this.form.schema, data, [], options)];
  }

  #node(id) {
    const { editor } = this;
    const { kind } = editor.canvas.scene.cards.find((card) => card.id === id);
    const header = [
      icon(kind),
      nameBox(id, "Node id", (name) => editor.rename(id, name)),
      this.#remover("node"),
    ];
    const fields = this.form.fields(this.form.schema.$defs.node, editor.session.node(id), ["nodes", id], {
      first: FIRST_FIELDS[kind],
      kept: kind,
    });
    return [
      header,
      [kind === "graph" && button("Open this graph", () => editor.open(id), { symbol: "next" }), fields],
    ];
  }

  #several(ids) {
    const header = [h("h2", {}, counted(ids.length, "node")), this.#remover("nodes")];
    return [
      header,
      [
        h("p.help.code", {}, ids.join(", ")),
        button("Repeat them in a loop group", () => this.editor.loop(), { symbol: "loop" }),
      ],
    ];
  }

  #group(index) {
    const rules = this.form.schema.properties.loops.items;
    const group = mapOf(this.editor.session.view.data.loops[index]);
    const fields = this.form.fields(rules, group, ["loops", index], {
      first: ["stop_when", "max_rounds", "nodes"],
    });
    return [[icon("loop"), h("h2", {}, "Loop group"), this.#remover("loop group")], fields];
  }

  #wire(wire) {
    const { editor } = this;
    const { source, target } = wire;
    const { order, routes } = editor.cutsOf(wire);
    const results = routes.map(({ unset: path }) => {
      const box = nameBox(path.at(-1), "Result", (name) =>
        editor.session.edit(() => [{ rename: path, to: name }]),
      );
      box.className = "code";
      box.setAttribute("list", "results");
      const help = `${source} leads to ${target} when it ends with this result. "failed" is a failure, "default" any other success.`;
      return h(
        "div.field",
        { "data-path": path.join(".") },
        h("span.name", {}, "Result"),
        h("span.help", {}, help),
        box,
        h("div.findings.stack"),
      );
    });
    const isImplied = !order.length && !routes.length;
    return [
      [h("h2", {}, `${source} → ${target}`), !isImplied && this.#remover("link")],
      [
        order.length > 0 && h("p", {}, `${target} waits for ${source}, and gets its result.`),
        results,
        isImplied
          ? note("idle", "The topology makes this link.", "Change it in the graph's topology_config.")
          : button("Add a route", () => editor.route(source, target), { symbol: "plus" }),
      ],
    ];
  }

  #remover(what) {
    return iconButton(`Delete ${what}`, "trash", () => this.editor.remove(), "Delete");
  }

  #drawFindings() {
    const { selection, session } = this.editor;
    const fields = [...this.#body.querySelectorAll(".field[data-path]")].reverse(); // the innermost first
    const found = new Map(
      [this.#general, ...fields.map((field) => field.lastChild)].map((slot) => [slot, []]),
    );
    const isWhole = !Object.keys(selection).length;
    for (const finding of session.view.scene.findings) {
      const isIn = (path) => finding.file === session.file && `${finding.path}.`.startsWith(`${path}.`);
      const field = fields.find((each) => isIn(each.dataset.path));
      if (field) found.get(field.lastChild).push(finding);
      else if (isWhole || selection.nodes?.includes(finding.node) || isIn(`loops.${selection.group}`))
        found.get(this.#general).push(finding);
    }
    for (const [slot, findings] of found) {
      const isListed = isWhole && slot === this.#general;
      redraw(slot, [isListed, findings], () =>
        findings.map((finding) => (isListed ? this.#listed(finding) : findingNote(finding, false))),
      );
    }
  }

  #listed(finding) {
    const { editor } = this;
    const group = Number(/^loops\.(\d+)/.exec(finding.path)?.[1]);
    if (finding.node === null && !(group >= 0)) return findingNote(finding);
    function onclick() {
      editor.select(finding.node === null ? { group } : { nodes: [finding.node] });
      editor.canvas.focus(editor.selectedNodes[0]);
    }
    return h("button.bare", { type: "button", onclick }, findingNote(finding));
  }

  /** The gate's list of keys belongs to the graph, but is easiest to change beside the node's own. */
  #drawRequired() {
    const { selection, session } = this.editor;
    const required = this.#requiredKeys();
    const keys = listOf(session.node(selection.nodes?.[0]).evidence);
    const toggle = (key, isOn) => session.edit(() => [this.#requiring(key, isOn)]);
    redraw(this.#required, [session.file, keys, required], () =>
      keys.map((key) => {
        const box = { type: "checkbox", checked: required.includes(key), "data-focus": `require ${key}` };
        return h(
          "label.check",
          {},
          h("input", { ...box, onchange: ({ target }) => toggle(key, target.checked) }),
          h("span", {}, "MERGE needs ", h("code", {}, String(key))),
        );
      }),
    );
  }

  #requiredKeys() {
    return listOf(this.editor.session.view.data?.evidence?.required_keys);
  }

  #requiring(key, isOn) {
    const others = this.#requiredKeys().filter((each) => each !== key);
    return { set: ["evidence", "required_keys"], value: isOn ? [...others, key] : others };
  }

  /** Those that are produced or required. */
  #keys() {
    const produced = Object.values(this.editor.session.nodes).flatMap((node) => listOf(node?.evidence));
    return [...produced, ...this.#requiredKeys()];
  }

  #drawSuggestions() {
    const { selection, session, project } = this.editor;
    const { results } = session.node(selection.wire?.source);
    const lists = {
      agents: project.agents,
      nodes: Object.keys(session.nodes),
      keys: [...this.#keys(), ...Object.keys(mapOf(session.view.data?.evidence?.criteria))],
      results: [...(isMap(results) ? Object.keys(results) : listOf(results)), "failed", "default"],
    };
    redraw(this.#lists, lists, () =>
      Object.entries(lists).map(([id, words]) =>
        h(
          "datalist",
          { id },
          [...new Set(words)].map((value) => h("option", { value })),
        ),
      ),
    );
  }
}
