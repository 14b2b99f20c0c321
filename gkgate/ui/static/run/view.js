// The Run view.

import { Canvas } from "../canvas/canvas.js";
import { around } from "../canvas/geometry.js";
import { navigate } from "../canvas/keys.js";
import { change, expected, inOrder, poller, read } from "../common/api.js";
import { fill, h, redraw } from "../common/dom.js";
import { button, failureNote, iconButton, trail } from "../common/parts.js";
import { address, go } from "../common/place.js";
import { launch } from "./launch.js";
import { nextSteps } from "./next_steps.js";
import { runDetail, runList } from "./panel.js";
import { paintProgress } from "./progress.js";
import { isLive, runs, runState, statePill } from "./runs.js";

const backButton = () => iconButton("All runs", "back", () => go("run"));

export function runView(project) {
  const follow = button("Follow", toggleFollow, {
    symbol: "follow",
    style: "quiet",
    title: "Keep the active nodes in view",
  });
  const canvas = new Canvas("Run", [h("hr"), follow]);
  const header = h("header");
  const body = h("div.scroll.stack.roomy");
  const way = h("div");
  const refresh = inOrder(ask, apply);
  const watch = poller(refresh, 700, showFailure);
  const noticed = new Set(); // live runs that have been turned to once; the user may leave them again
  let place = null; // the address's file, id and the `graph` nodes that are open
  let run = null;
  let landing = null; // the job that lands this run
  let drawn = null; // the place whose scene is on the canvas
  let selected = null;
  let followed = "";
  follow.ariaPressed = "true";
  canvas.element.append(way);

  const prefix = () => place.inside.map((id) => `${id}/`).join("");
  const graphOf = (id) => canvas.scene.cards.find((card) => card.id === id)?.graph;
  const open = (id) => run && graphOf(id) && go("run", { id: place.id, inside: [...place.inside, id] });

  async function ask() {
    const asked = place;
    if (!asked) return {};
    // In this order: once the landing has ended, the run says how.
    const jobs = await read("jobs");
    const [state, picture] = await Promise.all([
      asked.id ? read("run", { id: asked.id }) : null,
      drawn === asked ? null : sceneAt(asked),
    ]);
    return { asked, jobs, state, picture };
  }

  function apply({ asked, jobs, state, picture }) {
    if (asked !== place) return;
    if (picture) {
      canvas.viewport.isSteered = false;
      canvas.draw(picture.scene, picture.places);
      drawn = asked;
    }
    if (run && state.run !== run.run) drawn = null; // it was continued, perhaps with a corrected graph
    run = state;
    landing = jobs.landing?.run === run?.id ? jobs.landing : null;
    if (!run) watch.stop();
    draw();
  }

  function showFailure(failure) {
    if (failure.code === "OFFLINE") return;
    forgetRun(failure.message, () => failureNote(failure));
  }

  /** What is shown of one run must never pass for another's, nor stay when it is no longer known. */
  function forgetRun(reason, drawInstead) {
    run = null;
    paintProgress(canvas, null, "");
    redraw(header, "unknown", () => [backButton(), h("h2", {}, "Run")]);
    redraw(body, reason, drawInstead);
  }

  async function sceneAt({ id, file, inside }) {
    if (!id) return read("graph", { file });
    let picture = await read("run_scene", { id });
    for (const node of inside) {
      picture = await read("run_scene", {
        id,
        file: picture.scene.cards.find((card) => card.id === node)?.graph ?? "",
      });
    }
    return picture;
  }

  function draw() {
    const active = paintProgress(canvas, run, prefix());
    for (const [id, card] of canvas.cards) card.classList.toggle("selected", id === selected);
    if (follow.ariaPressed === "true" && active.length && followed !== String(active)) {
      canvas.viewport.reveal(around(active.map((id) => canvas.boxes.get(id))));
      canvas.viewport.reveal(canvas.boxes.get(active[0]));
    }
    followed = String(active);
    if (!place.id) drawList();
    if (!run) return;
    const state = runState(run);
    const { graph } = run;
    redraw(header, [graph, state], () => [backButton(), h("h2", {}, graph), statePill(state)]);
    const node = selected === null ? null : prefix() + selected;
    const shown = { ...run, nodes: null };
    redraw(body, [shown, node, landing], () => [
      nextSteps(project, shown, landing, act),
      runDetail(shown, node, { select, open: graphOf(selected) && (() => open(selected)) }),
    ]);
  }

  function drawList() {
    redraw(header, null, () => h("h2", {}, "Runs"));
    const { all, failure } = runs;
    redraw(body, [place.file, all, failure?.message], () =>
      failure ? failureNote(failure) : all && runList(all),
    );
  }

  function turnToNewRun() {
    const fresh = (runs.all ?? []).filter((each) => isLive(each) && !noticed.has(each.id));
    for (const { id } of fresh) noticed.add(id);
    if (document.activeElement.matches("input, textarea")) return;
    if (fresh.length && !place.id && follow.ariaPressed === "true") go("run", { id: fresh[0].id });
  }

  async function act(name, values) {
    await change(name, { id: place.id, ...values });
    await Promise.all([refresh(), runs.refresh()]);
  }

  function select(id) {
    selected = run ? id : null;
    draw();
  }

  function toggleFollow() {
    follow.ariaPressed = String(follow.ariaPressed !== "true");
    followed = "";
    draw();
  }

  const nodeAt = (event) => event.target.closest(".card")?.dataset.node ?? null;
  canvas.stage.addEventListener(
    "pointerdown",
    (event) => event.button === 2 || canvas.viewport.drag(event, () => select(nodeAt(event))),
  );
  canvas.stage.addEventListener("dblclick", (event) => open(nodeAt(event)));
  canvas.stage.addEventListener("keydown", (event) => {
    if (event.key === "Escape") select(null);
    else if (event.key === "o") open(selected);
    else if (!event.ctrlKey && !event.metaKey && navigate(canvas, event.key, select)) event.preventDefault();
  });
  runs.watch(() => {
    if (!place) return;
    turnToNewRun();
    if (!place.id) drawList();
  });

  return {
    element: h(
      "div.split.following",
      {},
      canvas.element,
      h("aside.panel", { "aria-label": "Runs" }, header, body),
    ),
    actions: [button("New run", () => launch(project, place.file), { symbol: "play", style: "primary" })],
    show(options) {
      if (options.id !== place?.id) forgetRun("loading", () => h("p.help", {}, "Loading…"));
      place = options;
      run = null;
      selected = null;
      followed = "";
      const { id, inside } = place;
      fill(
        way,
        trail(["Run", ...inside], (depth) => address("run", { id, inside: inside.slice(0, depth) })),
      );
      if (id) noticed.add(id);
      else drawList();
      runs.refresh().catch(expected); // the list shows a failure that lasts
      watch.start();
    },
    hide() {
      place = null;
      noticed.clear();
      watch.stop();
    },
  };
}
