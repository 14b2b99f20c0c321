// The page's frame: which view is shown, and what all views have in common.

import { editView } from "./edit/view.js";
import { showApprovals } from "./run/approvals.js";
import { isLive, runs } from "./run/runs.js";
import { runView } from "./run/view.js";
import { expected, read } from "./common/api.js";
import { fill, h, redraw } from "./common/dom.js";
import { address, go, here } from "./common/place.js";
import { verdictView } from "./verdict/view.js";

const project = await read("project");
const views = { edit: editView(project), run: runView(project), verdict: verdictView(project) };
const titles = { edit: "Edit", run: "Run", verdict: "Verdict" };
const tabs = Object.fromEntries(Object.entries(titles).map(([name, title]) => [name, h("a", {}, title)]));
const picker = h("select.quiet", {
  "aria-label": "Graph",
  onchange: () => go(here().view, { file: picker.value }),
  onfocus: findGraphs,
});
// A session's graph is known by its id, and its folder says nothing.
const nameOf = (file) => (file.startsWith(".graphkit/") ? file.split("/").pop() : file);
let shown;

function drawPicker() {
  const { file } = here();
  const files = [...new Set([...project.files, file])];
  redraw(picker, files, () => files.map((each) => h("option", { value: each }, nameOf(each))));
  picker.value = file;
}

async function findGraphs() {
  const { files } = await read("project").catch(expected);
  if (!files || String(files) === String(project.files)) return;
  project.files = files;
  drawPicker();
}

function show() {
  const { view, ...options } = here();
  const name = Object.hasOwn(views, view) ? view : "edit";
  const file = options.file ?? project.file;
  if (!options.file) history.replaceState(null, "", address(name, { ...options, file }));
  drawPicker();
  for (const [each, tab] of Object.entries(tabs)) {
    // From a run, the Verdict tab leads to that run's verdict and not to the checkout's.
    tab.href = address(each, { file, run: each === "verdict" && (options.id ?? options.run) });
    tab.ariaCurrent = each === name ? "page" : null;
  }
  if (shown !== views[name]) {
    shown?.hide();
    shown = views[name];
    fill(document.getElementById("view"), shown.element);
    fill(document.getElementById("actions"), shown.actions);
  }
  document.title = `${titles[name]} · ${project.name} · gk`;
  shown.show({ ...options, file });
  showApprovals();
}

document.getElementById("place").append(h("span.project", {}, project.name), picker);
fill(document.getElementById("tabs"), Object.values(tabs));
addEventListener("hashchange", show);
addEventListener("focus", findGraphs);
show();
runs.watch((all) => {
  tabs.run.classList.toggle("live", all.some(isLive));
  showApprovals();
});
