// A scene on screen: cards, wires and loop groups. Editing and following a run both build on this.

import { fill, h, redraw, svg } from "../common/dom.js";
import { icon } from "../common/icons.js";
import { iconButton } from "../common/parts.js";
import { Finder } from "./finder.js";
import { around, arrowhead, curve, overlaps, placed } from "./geometry.js";
import { Viewport } from "./viewport.js";

const GROUP_MARGIN = 11;
const MEMBER_MARGIN = 6;
const SHEET_MARGIN = 1000;

export const wireKey = ({ source, target }) => JSON.stringify([source, target]);

export class Canvas {
  scene = { cards: [], wires: [], groups: [], findings: [] };
  boxes = new Map();
  cards = new Map(); // elements by node id
  wires = new Map(); // and by `wireKey`
  groups = [];
  #laidOut = new Map();

  constructor(label, tools = []) {
    // With a box behind them, Chromium takes all cards for one layer. Without, it sorts them anew on every
    // frame of a pan, which takes six times as long.
    this.sheet = h("div.sheet");
    this.groupLayer = h("div");
    this.wireLayer = svg("svg.wires", { "aria-hidden": "true" });
    this.cardLayer = h("div");
    this.world = h("div.world", {}, this.sheet, this.groupLayer, this.wireLayer, this.cardLayer);
    this.stage = h("div.stage", { tabindex: 0, role: "application", "aria-label": label }, this.world);
    this.viewport = new Viewport(this.stage, this.world, () =>
      this.boxes.size ? around([...this.boxes.values()], 14) : null,
    );
    this.finder = new Finder(this);
    // Each view has its own idea of selecting, and applies it to this key.
    const find = () => void this.stage.dispatchEvent(new KeyboardEvent("keydown", { key: "/" }));
    const zooming = [
      iconButton("Find", "search", find, "/"),
      iconButton("Zoom out", "minus", () => this.viewport.zoom(0.8), "-"),
      iconButton("Zoom in", "plus", () => this.viewport.zoom(1.25), "+"),
      iconButton("Fit", "fit", () => this.viewport.fit(), "0"),
    ];
    const corner = h("div.float.corner", {}, zooming, tools);
    this.element = h("div.canvas", {}, this.stage, corner, this.finder.element);
  }

  draw(scene, places) {
    this.scene = scene;
    this.boxes = placed(scene.cards, places);
    this.#laidOut = new Map(scene.cards.map(({ id, box }) => [id, String(box)]));
    keep(
      this.cards,
      this.cardLayer,
      scene.cards.map((card) => [card.id, card]),
      drawCard,
      ({ id }) => h("div.card", { role: "button", tabindex: -1, "aria-label": id, "data-node": id }),
    );
    keep(
      this.wires,
      this.wireLayer,
      scene.wires.map((wire) => [wireKey(wire), wire]),
      drawWire,
      (wire) => svg("g.wire", { "data-source": wire.source, "data-target": wire.target }),
    );
    this.groups = scene.groups.map((_, index) => h("div.group", { "data-group": index }));
    fill(this.groupLayer, this.groups);
    if (this.boxes.size) position(this.sheet, around([...this.boxes.values()], SHEET_MARGIN));
    this.arrange();
    this.viewport.settle();
  }

  /** Put everything where `boxes` says; or only the cards in `moved`, with what hangs on them. */
  arrange(moved = this.boxes) {
    for (const id of moved.keys()) position(this.cards.get(id), this.boxes.get(id));
    const isAsLaidOut = (id) => String(this.boxes.get(id)) === this.#laidOut.get(id);
    for (const wire of this.scene.wires.filter(
      ({ source, target }) => moved.has(source) || moved.has(target),
    )) {
      const ends = [wire.source, wire.target];
      const { path, at } = ends.every(isAsLaidOut) ? wire : curve(...ends.map((id) => this.boxes.get(id)));
      const [reach, line, tip, caption] = this.wires.get(wireKey(wire)).children;
      if (line.getAttribute("d") === path) continue;
      for (const each of [reach, line]) each.setAttribute("d", path);
      tip.setAttribute("d", arrowhead(path, this.boxes.get(wire.target)));
      caption?.setAttribute("transform", `translate(${at})`);
    }
    this.scene.groups.forEach((group, index) => this.#outline(this.groups[index], group));
  }

  /** One outline around a loop group; or one around each member, if that would enclose other nodes. */
  #outline(element, { nodes, rounds }) {
    if (!nodes.length) return;
    const members = nodes.map((id) => this.boxes.get(id));
    const whole = around(members, GROUP_MARGIN);
    const enclosesOthers = [...this.boxes].some(([id, box]) => overlaps(whole, box) && !nodes.includes(id));
    const areas = enclosesOthers ? members.map((box) => around([box], MEMBER_MARGIN)) : [whole];
    redraw(element, areas.length, () =>
      areas.map(() => h("div.outline", {}, h("span", {}, icon("loop"), `up to ${rounds ?? "?"} rounds`))),
    );
    areas.forEach((area, index) => position(element.children[index], area));
  }

  /** Give each card a corner badge, or none. `badgeOf(id)` gives the data that `draw` makes it from. */
  badge(badgeOf, draw) {
    for (const [id, card] of this.cards) {
      const data = badgeOf(id) ?? null;
      redraw(card.querySelector(".badge"), data, () => data && draw(data));
    }
  }

  focus(id) {
    if (!this.cards.has(id)) return;
    this.cards.get(id).focus({ preventScroll: true });
    this.viewport.reveal(this.boxes.get(id));
  }
}

/** Keep one element for each key. Elements stay in place, so focus and a drag outlive a new scene. */
function keep(elements, layer, entries, draw, make) {
  const wanted = new Map(entries);
  for (const [key, element] of elements) {
    if (wanted.has(key)) continue;
    element.remove();
    elements.delete(key);
  }
  for (const [key, data] of wanted) {
    if (!elements.has(key)) elements.set(key, layer.appendChild(make(data)));
    draw(elements.get(key), data);
  }
}

function drawCard(element, { id, title, kind, tier, lines }) {
  element.dataset.kind = kind;
  element.title = id;
  // Where the font is too wide for the title, its start gives way: ids tend to differ at their ends.
  const parts = title.split(/(?=…[^…]*$)/).map((part) => h("span", {}, part));
  redraw(element, [title, kind, tier, lines], () => [
    h("div.title", {}, icon(kind), h("b", {}, parts)),
    h("div.worker", {}, h("span.line", {}, lines[0][0]), tier && h("span.tier", {}, tier)),
    lines.slice(1).map(([text, style]) => h(`div.line.is-${style}`, {}, text)),
    h("span.badge"),
    h("span.port.after", { title: "Drag to the node that comes next" }),
    h("span.port.route", { title: "Drag to route a result" }),
  ]);
}

function drawWire(element, { kind, caption }) {
  element.dataset.kind = kind;
  const half = caption.length * 3.4 + 7;
  redraw(element, caption, () => [
    svg("path.reach"),
    svg("path.line"),
    svg("path.tip"),
    caption &&
      svg(
        "g.caption",
        {},
        svg("rect", { x: -half, y: -9, width: 2 * half, height: 18, rx: 9 }),
        svg("text", { y: 4 }, caption),
      ),
  ]);
}

function position(element, [x, y, width, height]) {
  Object.assign(element.style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });
}
