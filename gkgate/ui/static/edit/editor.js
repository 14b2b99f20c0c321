// What can be done to a graph, whether by mouse, keyboard or button.

import { wireKey } from "../canvas/canvas.js";
import { freeSpot } from "../canvas/geometry.js";
import { toast } from "../common/overlays.js";
import { go, here } from "../common/place.js";
import { isMap, listOf, mapOf, own } from "./session.js";

const NEW_NAMES = { agent: "agent", run: "command", graph: "subgraph" };
const NEW_SIZE = [192, 70];
const GRID = 8;

export class Editor {
  session = null;
  /** `{nodes: [ids]}`, `{wire: {source, target}}`, `{group: index}`, or `{}` for the graph itself. */
  selection = {};

  constructor(canvas, project, onSelect) {
    Object.assign(this, { canvas, project, onSelect });
  }

  get selectedNodes() {
    const { nodes, group } = this.selection;
    return nodes ?? this.canvas.scene.groups[group]?.nodes ?? [];
  }

  select(selection) {
    // Leaving a field completes a name that is being typed in it.
    if (document.activeElement.closest(".panel")) document.activeElement.blur();
    this.selection = selection.nodes?.length === 0 ? {} : selection;
    this.showSelection();
    this.onSelect();
  }

  /** Also forgets what the scene no longer has. */
  showSelection() {
    const { cards, wires, groups } = this.canvas;
    const { wire, group } = this.selection;
    const nodes = new Set(this.selection.nodes?.filter((id) => cards.has(id)));
    if (nodes.size) this.selection = { nodes: [...nodes] };
    else if (!(wire && wires.has(wireKey(wire))) && !groups[group]) this.selection = {};
    for (const [id, card] of cards) card.classList.toggle("selected", nodes.has(id));
    for (const [key, each] of wires) each.classList.toggle("selected", key === (wire && wireKey(wire)));
    groups.forEach((each, index) => each.classList.toggle("selected", index === group));
  }

  /** Without a `point`, the layout finds the place, unless the cards are placed by hand. */
  async add(kind, point) {
    let id;
    await this.#arrange(() => {
      const { data } = this.session.view;
      id = unused(NEW_NAMES[kind], this.session.nodes);
      const { agents } = this.project;
      const worker = kind === "agent" ? (agents.find((name) => name.includes("engineer")) ?? agents[0]) : "";
      // A graph that only requires evidence may leave these out.
      const needed = Object.entries({ metadata: { name: this.project.name }, topology: "custom" }).filter(
        ([key]) => !own(data, key),
      );
      const { boxes, viewport } = this.canvas;
      const [x, y] = (point ?? viewport.middle).map((each, axis) => snap(each - NEW_SIZE[axis] / 2));
      const isByHand = point || Object.keys(this.session.view.places).length > 0;
      const spot = point ? [x, y] : freeSpot([x, y, ...NEW_SIZE], boxes).slice(0, 2);
      return {
        edits: [
          ...needed.map(([key, value]) => ({ set: [key], value })),
          { set: ["nodes", id], value: { [kind]: worker } },
        ],
        places: isByHand ? { ...this.#places(), [id]: spot } : {},
      };
    });
    this.select({ nodes: [id] });
    this.canvas.focus(id);
  }

  rename(id, name) {
    return this.#arrange(() => {
      const { places } = this.session.view;
      // Whichever of the two ids the next scene has stays selected.
      if (this.selection.nodes?.includes(id) && !this.canvas.cards.has(name)) this.selection.nodes.push(name);
      const renamed = Object.entries(places).map(([each, place]) => [each === id ? name : each, place]);
      return { edits: [{ rename: ["nodes", id], to: name }], places: Object.fromEntries(renamed) };
    });
  }

  connect(source, target) {
    return this.session.edit(() => {
      const earlier = listOf(this.session.node(target).depend_on);
      if (earlier.includes(source)) return [];
      return [{ set: ["nodes", target, "depend_on"], value: [...earlier, source] }];
    });
  }

  /** Takes the first result that has no route yet; the inspector then offers to change it. */
  async route(source, target) {
    await this.session.edit(() => {
      const { results, routes } = this.session.node(source);
      const declared = isMap(results) ? Object.keys(results) : listOf(results);
      const free = [...declared, "failed", "default"].find((result) => own(routes, result) === undefined);
      return [{ set: ["nodes", source, "routes", free ?? unused("result", routes)], value: target }];
    });
    this.select(source === target ? { nodes: [source] } : { wire: { source, target } });
  }

  /** The edits that would remove a wire. There are none for one that the topology implies. */
  cutsOf({ source, target }) {
    const path = ["nodes", target, "depend_on"];
    const earlier = listOf(this.session.node(target).depend_on);
    const rest = earlier.filter((id) => id !== source);
    const routes = Object.entries(mapOf(this.session.node(source).routes)).filter(([, to]) => to === target);
    const order = [];
    if (rest.length < earlier.length) order.push(rest.length ? { set: path, value: rest } : { unset: path });
    return {
      order,
      routes: routes.map(([result]) => ({ unset: ["nodes", source, "routes", result] })),
    };
  }

  async loop() {
    const nodes = this.canvas.scene.cards
      .map(({ id }) => id)
      .filter((id) => this.selection.nodes?.includes(id));
    if (!nodes.length)
      return toast("Select the nodes that repeat first", "Shift-click them, or Shift-drag around them.");
    const group = { nodes, max_rounds: 3, stop_when: "The work passes review." };
    await this.session.edit(() => [
      { set: ["loops"], value: [...listOf(this.session.view.data.loops), group] },
    ]);
    this.select({ group: this.canvas.groups.length - 1 });
  }

  async remove() {
    const { nodes, wire, group } = this.selection;
    if (!nodes && !wire && group === undefined) return;
    let edits = [{ unset: ["loops", group] }];
    if (nodes) edits = [{ delete: nodes }];
    else if (wire) edits = Object.values(this.cutsOf(wire)).flat();
    if (!edits.length)
      return toast("The topology or a loop group makes this link", "Change it in the graph's settings.");
    this.select({});
    this.canvas.stage.focus();
    await this.session.edit(() => edits);
  }

  /** Show the selected cards at an offset from the boxes in `from`, without keeping it yet. */
  shift(from, dx, dy) {
    const { boxes } = this.canvas;
    const moved = new Set(this.selectedNodes.filter((id) => from.has(id)));
    for (const id of moved) {
      const [x, y, ...size] = from.get(id);
      boxes.set(id, [x + snap(dx), y + snap(dy), ...size]);
    }
    this.canvas.viewport.isSteered = true;
    this.canvas.arrange(moved);
  }

  keepPlaces() {
    const places = this.#places();
    return this.#arrange(() => ({ edits: [], places }));
  }

  tidy() {
    this.canvas.viewport.isSteered = false;
    return this.#arrange(() => ({ edits: [], places: {} }));
  }

  open(id) {
    const { graph } = this.session.node(id);
    if (graph) go("edit", { inside: [...here().inside, graph] });
  }

  #arrange(values) {
    return this.session.call("arrange", values);
  }

  /** Once one card is placed by hand all are, so that the others do not move under the user's hands. */
  #places() {
    this.canvas.viewport.isSteered = true;
    return Object.fromEntries([...this.canvas.boxes].map(([id, box]) => [id, box.slice(0, 2)]));
  }
}

const snap = (distance) => Math.round(distance / GRID) * GRID;

function unused(stem, taken) {
  let number = 1;
  while (own(taken, `${stem}-${number}`) !== undefined) number++;
  return `${stem}-${number}`;
}
