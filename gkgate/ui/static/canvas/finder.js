// Finding a node by its id, or by what its card says.

import { fill, h } from "../common/dom.js";

const SHOWN = 8;

export class Finder {
  #matches = [];
  #at = 0;
  #list = h("div", { id: `matches-${crypto.randomUUID()}`, role: "listbox" });
  #box = h("input", {
    role: "combobox",
    "aria-label": "Find a node",
    "aria-controls": this.#list.id,
    "aria-expanded": "true",
    placeholder: "Find a node…",
    spellcheck: "false",
    autocomplete: "off",
    oninput: () => this.#search(),
    onkeydown: (event) => this.#onKey(event),
    onblur: () => (this.element.hidden = true),
  });
  element = h("div.finder", { hidden: true }, this.#list, this.#box);

  constructor(canvas) {
    this.canvas = canvas;
  }

  /** `onFound(id)` is called once the chosen card is in view and has the focus. */
  open(onFound) {
    this.onFound = onFound;
    this.element.hidden = false;
    this.#box.value = "";
    this.#box.focus();
    this.#search();
  }

  #search() {
    const wanted = this.#box.value.toLowerCase().trim();
    const hasAll = (text) => wanted.split(/\s+/).every((word) => text.toLowerCase().includes(word));
    function rank({ id }) {
      if (id.toLowerCase() === wanted) return 0;
      return hasAll(id) ? 1 : 2;
    }
    this.#matches = this.canvas.scene.cards
      .filter(({ id, lines }) => hasAll([id, ...lines.map(([text]) => text)].join("\n")))
      .sort((one, other) => rank(one) - rank(other));
    this.#show(0);
  }

  #show(at) {
    this.#at = at;
    const first = Math.max(0, at - SHOWN + 1);
    const rows = this.#matches.slice(first, first + SHOWN).map(({ id }, row) => {
      const onpointerdown = (event) => {
        event.preventDefault(); // or the box would lose the focus and close
        this.#choose(id);
      };
      const place = { id: `${this.#list.id}-${first + row}`, "aria-selected": String(first + row === at) };
      return h("div", { role: "option", ...place, onpointerdown }, id);
    });
    const more = this.#matches.length - first - rows.length;
    const remark = rows.length ? more > 0 && `and ${more} more` : "No node matches";
    fill(this.#list, rows, remark && h("p.help", {}, remark));
    this.#box.setAttribute("aria-activedescendant", `${this.#list.id}-${at}`);
  }

  #onKey(event) {
    const count = this.#matches.length;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Escape") this.canvas.stage.focus();
    else if (event.key === "Enter" && count) this.#choose(this.#matches[this.#at].id);
    else if (step && count) this.#show((this.#at + step + count) % count);
    else return;
    event.preventDefault();
  }

  #choose(id) {
    if (!this.canvas.boxes.has(id)) return;
    this.canvas.viewport.goTo(this.canvas.boxes.get(id));
    this.canvas.focus(id);
    this.onFound(id);
  }
}
