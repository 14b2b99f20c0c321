// The Edit view.

import { Canvas } from "../canvas/canvas.js";
import { poller, read } from "../common/api.js";
import { fill, h, redraw } from "../common/dom.js";
import { dialog } from "../common/overlays.js";
import {
  blank,
  button,
  counted,
  diff,
  failureNote,
  findingNote,
  iconButton,
  output,
  pill,
  trail,
} from "../common/parts.js";
import { address, go } from "../common/place.js";
import { Editor } from "./editor.js";
import { Inspector } from "./inspector.js";
import { listenToKeys, onPageKey, showHelp } from "./keyboard.js";
import { listenToPointer } from "./pointer.js";
import { Proposals } from "./proposals.js";
import { describe, listOf, Session } from "./session.js";
import { chooseStarter } from "./starters.js";

export function editView(project) {
  const canvas = new Canvas("Graph. Press ? for the keys.", [
    iconButton("Tidy", "tidy", () => editor.tidy()),
    iconButton("Keyboard", "help", showHelp, "?"),
  ]);
  const editor = new Editor(canvas, project, () => inspector.drawFromTop());
  const inspector = new Inspector(editor);
  const proposals = new Proposals(editor);
  const call = (name) => () => void editor.session.call(name);
  const adder = (label, kind) =>
    button(label, () => void editor.add(kind), { symbol: kind, style: "quiet", title: `Add: ${label}` });
  const tools = h(
    "div.float.tools",
    { role: "toolbar" },
    [adder("Agent", "agent"), adder("Command", "run"), adder("Subgraph", "graph")],
    button("Loop", () => editor.loop(), {
      symbol: "loop",
      style: "quiet",
      title: "Repeat the selected nodes (L)",
    }),
    h("hr"),
    button("Start from…", () => chooseStarter(editor, proposals), {
      symbol: "file",
      style: "quiet",
      title: "Start from…",
    }),
    button("Review", () => proposals.review(), {
      symbol: "review",
      style: "quiet",
      title: "Ask an agent for a review",
    }),
  );
  const bars = h("div");
  const cover = h("div.cover");
  const way = h("div");
  const health = h("div.health");
  const state = h("span.state");
  const undo = iconButton("Undo", "undo", call("undo"), "Ctrl Z");
  const redo = iconButton("Redo", "redo", call("redo"), "Ctrl Shift Z");
  const save = button("Save", call("save"), { style: "primary", title: "Save (Ctrl S)" });
  const split = h("div.split.editing", {}, canvas.element, inspector.element);
  const watch = poller(poll, 500, showFailure);
  const sessions = new Map(); // by file; one that is left may still hold edits for the server
  const undelivered = () => [...sessions.values()].flatMap((each) => [...each.undelivered.values()]);
  const onKey = (event) => onPageKey(editor, event);
  const onFocus = () => editor.session.reload().catch(showFailure);
  canvas.element.append(cover, tools, way, health);
  listenToPointer(editor);
  listenToKeys(editor, inspector.element);
  inspector.element.addEventListener("input", () => inspector.isUnfinished && drawState());
  addEventListener("beforeunload", (event) => {
    if (undelivered().length || inspector.isUnfinished) event.preventDefault();
  });

  async function poll() {
    await editor.session.poll();
    // A name that was being typed may have been taken back or refused.
    if (editor.session.view && !editor.session.isBusy) drawState();
  }

  function draw(isEcho) {
    const { view, isOffline } = editor.session;
    split.inert = isOffline;
    const counts = new Map();
    for (const { node, severity, message } of view.scene.findings)
      counts.set(node, [...(counts.get(node) ?? []), { severity, message }]);
    canvas.draw(view.scene, view.places);
    canvas.badge(
      (id) => counts.get(id),
      (found) =>
        h(
          `span.mark.${toneOf(found)}`,
          { title: found.map((each) => each.message).join("\n") },
          String(found.length),
        ),
    );
    for (const [id, card] of canvas.cards) card.dataset.tone = counts.has(id) ? toneOf(counts.get(id)) : "";
    editor.showSelection();
    inspector.draw(isEcho);
    drawState();
    split.classList.toggle("closed", view.empty || !view.data);
    redraw(
      health,
      view.scene.findings.map((each) => each.severity),
      () => healthOf(view.scene.findings),
    );
    redraw(bars, [view.obstacle, view.notices, undelivered()], () => barsOf(view));
    const covered = view.data ? [!view.scene.cards.length, requiredOf(view.data)] : view.scene.findings;
    redraw(cover, [view.file, view.empty, covered], () => coverOf(view));
  }

  function drawState() {
    const { view, isOffline } = editor.session;
    const dirty = view.dirty || inspector.isUnfinished;
    undo.disabled = isOffline || !view.can_undo;
    redo.disabled = isOffline || !view.can_redo;
    save.disabled = isOffline || !dirty;
    redraw(state, [dirty, view.empty, view.unsaved_elsewhere, isOffline], () =>
      isOffline ? "Not connected" : stateOf(view, dirty),
    );
  }

  function stateOf({ empty, unsaved_elsewhere: others }, dirty) {
    if (dirty)
      return button("Unsaved changes", showChanges, { style: "quiet", title: "Show the unsaved changes" });
    if (!others.length) return !empty && "Saved";
    return button(`Unsaved: ${others[0].split("/").pop()}`, () => go("edit", { file: others[0] }), {
      style: "quiet",
      title: `This file is saved. There are unsaved changes in ${others.join(", ")}`,
    });
  }

  function showFailure(failure) {
    if (failure.code === "OFFLINE") return;
    editor.session.view = null;
    split.classList.add("closed");
    canvas.draw({ cards: [], wires: [], groups: [] }, {});
    redraw(cover, failure.message, () => blank("This graph cannot be opened", failureNote(failure)));
  }

  function healthOf(findings) {
    const errors = findings.filter((each) => each.severity === "error").length;
    let text = "Valid";
    if (errors) text = counted(errors, "error");
    else if (findings.length) text = counted(findings.length, "warning");
    function onclick() {
      editor.select({});
      inspector.element.querySelector(".note")?.scrollIntoView({ block: "nearest" });
    }
    return h(
      "button.bare",
      { type: "button", onclick },
      pill(text, findings.length ? toneOf(findings) : "good"),
    );
  }

  function barsOf({ obstacle, notices }) {
    const edits = undelivered();
    return [
      edits.length > 0 &&
        h(
          "div.bar.warn",
          { role: "alert" },
          h(
            "span",
            {},
            "This did not reach gk ui, and only this tab has it. Copy it before you close the tab.",
            h("pre.undelivered", {}, edits.map(describe).join("\n")),
          ),
        ),
      obstacle &&
        h("div.bar.bad", { role: "alert" }, h("span", {}, `${obstacle}. Your unsaved changes are kept.`)),
      notices.length > 0 &&
        h(
          "div.bar.warn",
          { role: "alert" },
          h("span", {}, notices.join("\n")),
          button("Dismiss", call("dismiss_notices")),
        ),
    ];
  }

  function coverOf({ empty, data, file, scene }) {
    const choose = button("Start a graph", () => chooseStarter(editor, proposals), { style: "primary" });
    if (empty)
      return blank(
        `There is no graph in ${file} yet`,
        h("p", {}, "Begin with a topology, a template, a sentence or an empty canvas."),
        choose,
      );
    if (data && scene.cards.length) return null;
    if (data) {
      const keys = requiredOf(data).join(", ");
      return blank(
        "No nodes yet",
        keys && h("p", {}, `MERGE needs ${keys}. The gate works without nodes; its rules are in the panel.`),
        h("p", {}, "Double-click the canvas to add an agent, or use the buttons above."),
      );
    }
    const faults = scene.findings
      .slice(0, 3)
      .map((finding) => [findingNote(finding), finding.source && output(finding.source)]);
    return blank(
      `${file} cannot be read`,
      h("p", {}, "Mend it in your editor. This page follows as you save."),
      faults,
    );
  }

  async function showChanges() {
    const { file } = editor.session;
    await editor.session.reload(); // which waits for the edits that are on their way
    const closing = (name) => () => {
      box.close();
      editor.session.call(name);
    };
    const buttons = [
      button("Discard", closing("discard")),
      button("Save", closing("save"), { style: "primary" }),
    ];
    const box = dialog(`Unsaved changes to ${file}`, diff(await read("changes", { file })), {
      buttons,
      wide: true,
    });
  }

  return {
    element: h("div.page", {}, bars, proposals.element, split),
    actions: [state, undo, redo, save],
    show({ file, inside }) {
      const files = [file, ...inside];
      fill(
        way,
        trail(files, (depth) => address("edit", { inside: inside.slice(0, depth) })),
      );
      if (editor.session?.file !== files.at(-1)) {
        const session = new Session(files.at(-1), (isEcho) => session === editor.session && draw(isEcho));
        session.undelivered = sessions.get(session.file)?.undelivered ?? session.undelivered;
        sessions.set(session.file, session);
        Object.assign(editor, { session, selection: {} });
        canvas.viewport.isSteered = false;
      }
      addEventListener("keydown", onKey);
      addEventListener("focus", onFocus);
      watch.start();
      proposals.watch.start();
    },
    hide() {
      removeEventListener("keydown", onKey);
      removeEventListener("focus", onFocus);
      watch.stop();
      proposals.watch.stop();
    },
  };
}

const requiredOf = (data) => listOf(data.evidence?.required_keys);

const toneOf = (findings) => (findings.some((each) => each.severity === "error") ? "bad" : "warn");
