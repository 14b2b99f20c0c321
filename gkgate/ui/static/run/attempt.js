// One attempt in full: what was asked, what came of it, its checks and the files that it changed.

import { poller, read } from "../common/api.js";
import { fill, h, redraw } from "../common/dom.js";
import { dialog } from "../common/overlays.js";
import { facts, failureNote, output, section } from "../common/parts.js";
import { duration, spending, stateMark, statePill, when } from "./runs.js";

const CHANGES = {
  A: ["added", "good"],
  M: ["changed", "warn"],
  D: ["deleted", "bad"],
  T: ["retyped", "warn"],
};

export function showAttempt(id, { number, node }) {
  // Each part is drawn apart, so that new output does not move a prompt that is being read.
  const parts = PARTS.map(() => h("div"));
  const content = h("div.stack.roomy", {}, parts);
  async function refresh() {
    const attempt = await read("attempt", { id, number });
    PARTS.forEach(([pick, draw], index) =>
      redraw(parts[index], pick(attempt) ?? null, () => draw(pick(attempt))),
    );
    if (attempt.status !== "running") watch.stop();
  }
  const watch = poller(refresh, 1000, (failure) => fill(parts[0], failureNote(failure)));
  dialog(node, content, { wide: true }).addEventListener("close", watch.stop);
  watch.start();
}

const text = (title) => (value) => value?.trim() && section(title, output(value));
const list = (title, row) => (items) =>
  items?.length > 0 &&
  section(
    title,
    h(
      "ul.stack",
      {},
      items.map((item) => h("li", {}, row(item))),
    ),
  );

const summary = (attempt) =>
  facts([
    ["Status", statePill(attempt.status)],
    ["Result", [attempt.result, attempt.routed_to].filter(Boolean).join(" → ")],
    ["Agent", [attempt.agent, attempt.model, attempt.host].filter(Boolean).join(" · ")],
    ["Time", [when(attempt.started_at), duration(attempt.duration_ms)].filter(Boolean).join(" · ")],
    ["Spent", spending(attempt)],
    ["Denied tools", attempt.denied?.join(", ")],
    ["Work kept on", attempt.kept_on && h("code", {}, attempt.kept_on)],
  ]);

const check = ({ name, passed, output: printed }) => [
  h("div.row", {}, stateMark(passed ? "ok" : "fail"), h("code", {}, name)),
  printed?.trim() && output(printed),
];

function file({ path, change }) {
  const [word, tone] = CHANGES[change] ?? [change, "idle"];
  return h("div.row", {}, h(`span.pill.change.${tone}`, {}, word), h("code", {}, path));
}

const report = ({ at, state, summary: said }) =>
  h("div.row", {}, h("span.help", {}, new Date(at).toLocaleTimeString()), said || state);

const PARTS = [
  [({ prompt, output, stdout, stderr, timeline, ...rest }) => rest, summary],
  [({ checks }) => checks, list("Checks", check)],
  [({ files }) => files, list("Changed files", file)],
  [({ output }) => output, text("Output")],
  [({ timeline }) => timeline, list("Progress", report)],
  [({ prompt }) => prompt, text("Prompt")],
  [({ stdout, output }) => (stdout?.trim() === output?.trim() ? "" : stdout), text("Standard output")],
  [({ stderr }) => stderr, text("Standard error")],
];
