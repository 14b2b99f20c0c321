// The panel of the Run view: all runs, or one run with its attempts.

import { h } from "../common/dom.js";
import { icon } from "../common/icons.js";
import { button, counted, facts, note, section } from "../common/parts.js";
import { address, go } from "../common/place.js";
import { showAttempt } from "./attempt.js";
import { duration, spending, stateMark, statePill, when } from "./runs.js";

const SHOWN_ATTEMPTS = 300;

/** The address comes from `gh` or a file, so anything but a web address stays text. */
function pullRequest(url) {
  const number = /\/pull\/(\d+)/.exec(url)?.[1];
  const link = { href: url, target: "_blank", rel: "noreferrer" };
  return url && (/^https?:\/\//.test(url) ? h("a", link, number ? `#${number}` : url) : url);
}

export function runList(all) {
  if (!all.length)
    return h(
      "p.help",
      {},
      "No runs yet. Those that you start in a terminal or through a kit appear here too.",
    );
  const row = (run) =>
    h(
      "li",
      {},
      stateMark(run.status),
      h(
        "div.what",
        {},
        h("a.covering", { href: address("run", { id: run.id }) }, String(run.graph ?? run.id)),
        h("span.help", {}, when(run.started_at), run.pull_request && [" · ", pullRequest(run.pull_request)]),
        h("span.help.code.clipped", {}, run.branch ? [icon("branch"), run.branch] : run.id),
      ),
      statePill(run.status),
    );
  return h("ul.entries", {}, all.map(row));
}

/** With `node`, only that node's attempts are listed. `act(name)` stops or resumes the run. */
export function runDetail(run, node, { act, select, open }) {
  const { execution, status } = run;
  const canStop = ["running", "waiting", "active", "interrupted"].includes(status);
  const isUnpublished = status === "merged" && execution?.reason;
  const canResume =
    execution && (isUnpublished || ["interrupted", "stopped", "failed", "blocked"].includes(status));
  // gk's own steps, such as recording evidence, matter to the whole run only when they fail.
  const isShown = (each) =>
    node === null
      ? each.purpose !== "support" || each.status !== "ok"
      : `${each.node}/`.startsWith(`${node}/`);
  const attempts = run.attempts.filter(isShown);
  const reason = execution ? execution.reason : run.state === "failed" && run.reason;
  return [
    h(
      "div.row",
      {},
      canResume && button("Continue", () => act("resume"), { symbol: "play", style: "primary" }),
      canStop && button("Stop", () => act("stop"), { symbol: "stop" }),
      button("See the verdict", () => go("verdict", execution ? { run: run.id } : { file: run.graph_path })),
    ),
    reason &&
      ["failed", "blocked", "stopped", "merged"].includes(status) &&
      note(status === "stopped" ? "idle" : "bad", reason),
    !execution &&
      run.ended &&
      status !== "merged" &&
      note(
        "idle",
        "This run was driven from outside the canvas.",
        `Continue it with: gk run resume ${run.id}`,
      ),
    facts([
      ["Started", when(run.started_at)],
      ["Host", execution?.host],
      ["Branch", execution && h("code", {}, execution.branch)],
      ["Pull request", pullRequest(execution?.pull_request)],
      ["Spent", spending(run)],
      ["Run", !execution && h("code", {}, run.id)],
    ]),
    section(
      node === null
        ? counted(attempts.length, "attempt")
        : [
            `${counted(attempts.length, "attempt")} of ${node}`,
            button("Show all", () => select(null), { style: "quiet" }),
          ],
      open && button("Open this graph", open, { symbol: "next" }),
      attempts.length > SHOWN_ATTEMPTS &&
        h("p.help", {}, `The last ${SHOWN_ATTEMPTS}. Select a node to see its own.`),
      h(
        "ul.entries",
        {},
        attempts.slice(-SHOWN_ATTEMPTS).map((attempt) => attemptRow(run, attempt)),
      ),
    ),
  ];
}

function attemptRow(run, attempt) {
  const { number, node, purpose, result, routed_to, files, checks, timeline, status } = attempt;
  const hasAsked = result === "ask-for-approval";
  const details = [
    purpose !== "work" && (purpose === "support" ? attempt.kind : purpose),
    attempt.round > 1 && `round ${attempt.round}`,
    attempt.attempt > 1 && `attempt ${attempt.attempt}`,
    status === "running" && timeline?.at(-1)?.summary,
    hasAsked
      ? "asked for approval"
      : [result !== "completed" && result, routed_to && `→ ${routed_to}`].filter(Boolean).join(" "),
    checks?.some((check) => !check.passed) && "a check failed",
    files?.length > 0 && counted(files.length, "file"),
  ];
  return h(
    "li",
    {},
    stateMark(hasAsked ? "waiting" : status),
    h(
      "div.what",
      {},
      h(
        "button.bare.covering",
        { type: "button", "data-focus": number, onclick: () => showAttempt(run.id, attempt) },
        node,
      ),
      h("span.help.clipped", {}, details.filter(Boolean).join(" · ") || attempt.agent || attempt.kind),
    ),
    h("span.help", {}, duration(attempt.duration_ms)),
  );
}
