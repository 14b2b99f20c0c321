// Editing with a mouse, pen or finger.

import { around, curve, overlaps } from "../canvas/geometry.js";
import { track } from "../canvas/viewport.js";
import { h, svg } from "../common/dom.js";

export function listenToPointer(editor) {
  const { stage, viewport } = editor.canvas;
  stage.addEventListener("pointerdown", (event) => {
    if (event.button === 2 || !event.isPrimary) return;
    const [port, card, group, wire] = [".port", ".card", ".group", ".wire"].map((kind) =>
      event.target.closest(kind),
    );
    if (event.button === 1) viewport.drag(event, () => {});
    else if (port) dragWire(editor, event, card.dataset.node, port.matches(".route"));
    else if (card) pressCard(editor, event, card.dataset.node);
    else if (group) {
      editor.select({ group: Number(group.dataset.group) });
      dragSelection(editor, event);
    } else if (event.shiftKey) dragFrame(editor, event);
    else viewport.drag(event, () => editor.select(wire ? selectionOf(editor, wire) : {}));
  });
  stage.addEventListener("dblclick", (event) => {
    const card = event.target.closest(".card");
    if (card) editor.open(card.dataset.node);
    else if (!event.target.closest(".wire, .group")) editor.add("agent", viewport.pointOf(event));
  });
}

/** The arrow that closes a loop stands for its group. */
function selectionOf(editor, wire) {
  const { source, target, kind } = wire.dataset;
  const group = editor.canvas.scene.groups.findIndex(({ nodes }) => nodes.includes(source));
  return kind === "loop" && group >= 0 ? { group } : { wire: { source, target } };
}

function pressCard(editor, down, id) {
  const selected = editor.selection.nodes ?? [];
  if (down.shiftKey || down.metaKey || down.ctrlKey) {
    editor.select({
      nodes: selected.includes(id) ? selected.filter((each) => each !== id) : [...selected, id],
    });
    return;
  }
  if (!selected.includes(id)) editor.select({ nodes: [id] });
  dragSelection(editor, down, () => selected.length > 1 && editor.select({ nodes: [id] }));
}

function dragSelection(editor, down, onClick = () => {}) {
  const from = new Map(editor.canvas.boxes);
  const { scale } = editor.canvas.viewport;
  track(
    down,
    (dx, dy) => editor.shift(from, dx / scale, dy / scale),
    (moved) => (moved ? editor.keepPlaces() : onClick()),
  );
}

function dragWire(editor, down, source, isRoute) {
  const { canvas } = editor;
  const line = svg("path.line");
  const preview = canvas.wireLayer.appendChild(
    svg("g.wire.preview", { "data-kind": isRoute ? "route" : "after" }, line),
  );
  let over = null;
  function move(dx, dy, event) {
    over?.classList.remove("aimed");
    over = document.elementFromPoint(event.clientX, event.clientY)?.closest(".card");
    if (over?.dataset.node === source) over = null;
    over?.classList.add("aimed");
    const end = over ? canvas.boxes.get(over.dataset.node) : [...canvas.viewport.pointOf(event), 0, 0];
    line.setAttribute("d", curve(canvas.boxes.get(source), end).path);
  }
  track(down, move, (moved, event) => {
    preview.remove();
    over?.classList.remove("aimed");
    if (over && event.type === "pointerup") editor[isRoute ? "route" : "connect"](source, over.dataset.node);
  });
}

function dragFrame(editor, down) {
  const { world, viewport, boxes } = editor.canvas;
  const frame = h("div.frame");
  const corner = (event) => [...viewport.pointOf(event), 0, 0];
  function move(dx, dy, event) {
    const area = around([corner(down), corner(event)]);
    const [left, top, width, height] = area.map((each) => `${each}px`);
    Object.assign(world.appendChild(frame).style, { left, top, width, height });
    editor.select({ nodes: [...boxes.keys()].filter((id) => overlaps(area, boxes.get(id))) });
  }
  track(down, move, () => frame.remove());
}
