// A run's state on the canvas: the active nodes, and the way that led to them.

import { wireKey } from "../canvas/canvas.js";
import { isLive, stateMark, toneOf } from "./runs.js";

const ACTIVE = ["ready", "running", "waiting"];

/** `prefix` is what the plan puts before the ids of the nested graph that is shown. Returns the active ids. */
export function paintProgress(canvas, run, prefix) {
  const nodes = new Map(run?.nodes.map((node) => [node.id, node]));
  function stateOf(id) {
    let state = nodes.get(prefix + id)?.state;
    // A `graph` node is pending while the nodes inside it work.
    if (state === "pending" && nodes.get(`${prefix + id}:start`)?.state === "ok") state = "running";
    if (ACTIVE.includes(state) && !isLive(run)) return "stopped";
    return state;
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
  const roundsOf = (id) => nodes.get(prefix + id)?.runs;
  function isTaken({ source, target, kind }) {
    if (kind === "route") return routed.has(wireKey({ source: prefix + source, target: prefix + target }));
    if (kind === "loop") return roundsOf(target) > 1;
    return hasRun(source) && hasRun(target);
  }
  function wireState(wire) {
    if (!run) return "";
    if (!isTaken(wire)) return "untaken";
    const isLatestWay = wire.kind !== "after" || roundsOf(wire.target) <= 1;
    return isLatestWay && ACTIVE.includes(stateOf(wire.target)) ? "active" : "taken";
  }
  for (const wire of canvas.scene.wires) canvas.wires.get(wireKey(wire)).dataset.state = wireState(wire);
  return [...canvas.cards.keys()].filter((id) => ACTIVE.includes(stateOf(id)));
}
