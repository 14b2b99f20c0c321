// A run's state on the canvas: the active nodes, and the way that led to them.

import { wireKey } from "../canvas/canvas.js";
import { isLive, stateMark, toneOf } from "./runs.js";

const ACTIVE = ["ready", "running", "waiting"];

/** `prefix` is what the plan puts before the ids of the nested graph that is shown. Returns the active ids. */
export function paintProgress(canvas, run, prefix) {
  const nodes = new Map(run?.nodes.map((node) => [node.id, node]));
  function stateOf(id) {
    const { state } = nodes.get(prefix + id) ?? {};
    // A `graph` node is pending while the nodes inside it work.
    const inner =
      state === "pending" && nodes.get(`${prefix + id}:start`)?.state === "ok" ? "running" : state;
    return ACTIVE.includes(inner) && !isLive(run) ? "stopped" : inner;
  }
  const hasRun = (id) => nodes.get(prefix + id)?.runs > 0 || ACTIVE.includes(stateOf(id));
  const isPassedOver = (id) => ["skipped", "blocked"].includes(stateOf(id));

  canvas.badge((id) => (stateOf(id) === "pending" || isPassedOver(id) ? null : stateOf(id)), stateMark);
  for (const [id, card] of canvas.cards) {
    card.dataset.state = stateOf(id) === "pending" && hasRun(id) ? "visited" : (stateOf(id) ?? "");
    card.dataset.tone = isPassedOver(id) ? "" : toneOf(stateOf(id));
    card.ariaLabel = run ? `${id}: ${stateOf(id)}` : id;
  }
  const routed = new Set(run?.routes.map(([source, target]) => wireKey({ source, target })));
  for (const wire of canvas.scene.wires) {
    const { source, target, kind } = wire;
    const isTaken =
      kind === "route"
        ? routed.has(wireKey({ source: prefix + source, target: prefix + target }))
        : kind === "loop"
          ? nodes.get(prefix + target)?.runs > 1
          : hasRun(source) && hasRun(target);
    const leadsToWork =
      ACTIVE.includes(stateOf(target)) && (kind !== "after" || nodes.get(prefix + target)?.runs <= 1);
    canvas.wires.get(wireKey(wire)).dataset.state = !run
      ? ""
      : !isTaken
        ? "untaken"
        : leadsToWork
          ? "active"
          : "taken";
  }
  return [...canvas.cards.keys()].filter((id) => ACTIVE.includes(stateOf(id)));
}
