// Editing without a pointer.

import { ARROWS, navigate } from "../canvas/keys.js";
import { h } from "../common/dom.js";
import { dialog, toast } from "../common/overlays.js";

const STEP = 16;
const HELP = [
  ["Arrows", "Go from node to node"],
  ["Shift Arrows", "Move the selection"],
  ["/", "Find a node"],
  ["Space", "Start selecting several nodes; then add or remove the one in focus"],
  ["Enter", "Edit the selection; Escape returns"],
  ["N", "Add an agent; or double-click the canvas"],
  ["C", "Connect to another node; or drag the round handle"],
  ["R", "Route a result to another node; or drag the diamond"],
  ["W", "Step through the node's links and its loop group"],
  ["L", "Make the selection a loop group"],
  ["O", "Open a subgraph; or double-click it"],
  ["Delete", "Delete the selection"],
  ["+ - 0", "Zoom in, zoom out, fit; or Ctrl and the wheel"],
  ["Ctrl Z", "Undo; with Shift, redo"],
  ["Ctrl S", "Save"],
];

export function showHelp() {
  const rows = HELP.map(([keys, effect]) => [
    h(
      "dt",
      {},
      keys.split(" ").map((key) => h("kbd", {}, key)),
    ),
    h("dd", {}, effect),
  ]);
  dialog("Keyboard", h("dl.shortcuts", {}, rows));
}

/** Save, undo and redo work wherever the focus is, since a field's text is part of the graph. */
export function onPageKey(editor, event) {
  const command = { s: "save", y: "redo", z: event.shiftKey ? "redo" : "undo" }[event.key?.toLowerCase()];
  if (!command || !(event.ctrlKey || event.metaKey) || document.querySelector("dialog")) return;
  if (command !== "save" && event.target.closest("#approvals, .finder")) return;
  event.preventDefault();
  if (event.target.matches(".unfinished")) {
    // What is typed here is not in the graph yet: saving completes it, and undoing takes back only that.
    if (command === "undo") event.target.dispatchEvent(new Event("revert"));
    if (command !== "save") return;
    event.target.dispatchEvent(new Event("change"));
  }
  editor.session.call(command);
}

export function listenToKeys(editor, panel) {
  const { canvas } = editor;
  let linking = null; // while the target of a link is being chosen
  let isCollecting = false;

  const focused = () => document.activeElement.dataset.node;
  function beginLink(how) {
    if (focused() === undefined) return;
    linking = { how, source: focused() };
    toast("Choose the target with the arrow keys, then press Enter");
  }
  function reach(id) {
    if (!linking && !isCollecting) editor.select({ nodes: [id] });
  }
  function collect() {
    const id = focused();
    if (id === undefined) return;
    const others = editor.selectedNodes.filter((each) => each !== id);
    const removes = isCollecting && editor.selectedNodes.includes(id);
    editor.select({ nodes: removes ? others : [...others, id] });
    if (!isCollecting) toast("Space now adds or removes the node in focus, until Escape");
    isCollecting = true;
  }
  function enter() {
    if (!linking) panel.querySelector("input, select, textarea")?.focus();
    else if (linking.how === "route" || focused() !== linking.source)
      editor[linking.how](linking.source, focused());
    linking = null;
  }
  function nextLink() {
    const id = focused();
    const wires = canvas.scene.wires.filter(
      ({ source, target, kind }) => kind !== "loop" && (source === id || target === id),
    );
    const choices = [
      ...wires.map(({ source, target }) => ({ wire: { source, target } })),
      ...canvas.scene.groups.flatMap(({ nodes }, group) => (nodes.includes(id) ? [{ group }] : [])),
      { nodes: [id] },
    ];
    const at = choices.findIndex((each) => JSON.stringify(each) === JSON.stringify(editor.selection));
    editor.select(choices[(at + 1) % choices.length]);
  }
  function escape() {
    if (!linking) editor.select({});
    leaveModes();
  }
  function leaveModes() {
    linking = null;
    isCollecting = false;
  }
  function remove() {
    isCollecting = false;
    editor.remove();
  }
  const actions = {
    " ": collect,
    "?": showHelp,
    n: () => editor.add("agent"),
    c: () => beginLink("connect"),
    r: () => beginLink("route"),
    w: nextLink,
    l: () => {
      isCollecting = false;
      editor.loop();
    },
    o: () => editor.open(focused()),
    delete: remove,
    backspace: remove,
    enter,
    escape,
  };

  canvas.stage.addEventListener("pointerdown", leaveModes);
  canvas.stage.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.shiftKey && event.key in ARROWS) {
      editor.shift(new Map(canvas.boxes), ...ARROWS[event.key].map((each) => each * STEP));
      editor.keepPlaces();
    } else if (event.key.toLowerCase() in actions) actions[event.key.toLowerCase()]();
    else if (!navigate(canvas, event.key, reach)) return;
    event.preventDefault();
  });
  panel.addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    canvas.stage.focus();
    canvas.focus(editor.selectedNodes[0]);
  });
}
