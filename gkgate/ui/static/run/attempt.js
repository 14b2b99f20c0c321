// One attempt in full: what was asked, what came of it, its checks and the files that it changed.

import { poller, read } from "../common/api.js";
import { fill, h, redraw } from "../common/dom.js";
import { dialog } from "../common/overlays.js";
import { facts, failureNote, output, section, withoutColours } from "../common/parts.js";
import { duration, spending, stateMark, statePill, when } from "./runs.js";

const CHANGES = {
  A: ["added", "good"],
  M: ["changed", "warn"],
  D: ["deleted", "bad"],
  T: ["retyped", "warn"],
};

export const answerOf = ({ answer }) =>
  answer && [answer.approved ? "approved" : "rejected", answer.text].filter(Boolean).join(": ");

export function attemptState({ status, result, answer }) {
  if (answer) return answer.approved ? "ok" : "fail";
  return result === "ask-for-approval" ? "waiting" : status;
}

export function showAttempt(id, { number, node, job }) {
  // Each part is kept up to date by itself, so that new output does not move what is being read.
  const parts = PARTS.map(() => h("div"));
  const content = h("div.stack.roomy", {}, parts);
  async function refresh() {
    const attempt = await read("attempt", { id, number });
    PARTS.forEach(([pick, update], index) => update(parts[index], pick(attempt) ?? null, attempt));
    if (attempt.status !== "running") watch.stop();
  }
  const watch = poller(refresh, 1000, (failure) => fill(parts[0], failureNote(failure)));
  dialog(job ?? node, content, { wide: true }).addEventListener("close", watch.stop);
  watch.start();
}

const drawn = (draw) => (part, value) => redraw(part, value, () => draw(value));

/** Text that grows. It follows its end, unless the reader has scrolled away from there. */
const growingText = (title) => (part, value, attempt) => {
  const text = withoutColours(value ?? "");
  if (!text.trim()) return fill(part);
  const isNew = !part.firstChild;
  if (isNew) fill(part, section(title, output(text)));
  const box = part.querySelector("pre");
  const isAtEnd = box.scrollTop + box.clientHeight >= box.scrollHeight - 4;
  const shown = box.textContent;
  if (!text.startsWith(shown)) box.textContent = text;
  else if (text !== shown) box.append(text.slice(shown.length));
  if (isNew ? attempt.status === "running" : isAtEnd) box.scrollTop = box.scrollHeight;
};

const list = (title, row) =>
  drawn(
    (items) =>
      items?.length > 0 &&
      section(
        title,
        h(
          "ul.stack",
          {},
          items.map((item) => h("li", {}, row(item))),
        ),
      ),
  );

const summary = (attempt) =>
  facts([
    ["Status", statePill(attemptState(attempt))],
    ["Item", attempt.item],
    ["Result", [attempt.result, attempt.routed_to].filter(Boolean).join(" → ")],
    ["Answer", answerOf(attempt)],
    ["Agent", [attempt.agent, attempt.model, attempt.host].filter(Boolean).join(" · ")],
    ["Time", [when(attempt.started_at), duration(attempt.duration_ms)].filter(Boolean).join(" · ")],
    ["Spent", spending(attempt)],
    ["Denied tools", attempt.denied?.join(", ")],
    ["Work kept on", attempt.kept_on && h("code", {}, attempt.kept_on)],
  ]);

const check = ({ name, passed, output: printed }) => [
  h("div.row.unbroken", {}, stateMark(passed ? "ok" : "fail"), h("code", {}, name)),
  printed?.trim() && output(printed),
];

function file({ path, change }) {
  const [word, tone] = CHANGES[change] ?? [change, "idle"];
  return h("div.row.unbroken", {}, h(`span.pill.change.${tone}`, {}, word), h("code", {}, path));
}

const report = ({ at, state, summary: said }) =>
  h("div.row", {}, h("span.help", {}, new Date(at).toLocaleTimeString()), said || state);

const PARTS = [
  [({ prompt, output, stdout, stderr, timeline, ...rest }) => rest, drawn(summary)],
  [({ checks }) => checks, list("Checks", check)],
  [({ files }) => files, list("Changed files", file)],
  [({ output }) => output, growingText("Output")],
  [({ timeline }) => timeline, list("Progress", report)],
  [({ stdout, output }) => (stdout?.trim() === output?.trim() ? "" : stdout), growingText("Standard output")],
  [({ stderr }) => stderr, growingText("Standard error")],
  [({ prompt }) => prompt, drawn((prompt) => prompt?.trim() && section("Prompt", output(prompt)))],
];
