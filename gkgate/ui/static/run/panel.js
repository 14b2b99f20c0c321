// The panel of the Run view: all runs, or one run with its attempts.

import { h } from "../common/dom.js";
import { icon } from "../common/icons.js";
import { button, counted, facts, section } from "../common/parts.js";
import { address } from "../common/place.js";
import { answerOf, attemptState, showAttempt } from "./attempt.js";
import { duration, runState, spending, stateMark, statePill, when, wordOf } from "./runs.js";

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
      stateMark(runState(run)),
      h(
        "div.what",
        {},
        h("a.covering", { href: address("run", { id: run.id }) }, String(run.task || run.graph || run.id)),
        h(
          "span.help",
          {},
          run.task && `${run.graph} · `,
          when(run.started_at),
          run.pull_request && [" · ", pullRequest(run.pull_request)],
        ),
        h("span.help.code.clipped", {}, run.branch ? [icon("branch"), run.branch] : run.id),
      ),
      statePill(runState(run)),
    );
  return h("ul.entries", {}, all.map(row));
}

/** With `node`, only that node's attempts are listed. */
export function runDetail(run, node, { select, open }) {
  // gk's own steps, such as recording evidence, matter to the whole run only when they fail.
  function isShown(each) {
    if (node === null) return each.purpose !== "support" || each.status !== "ok";
    return `${each.node}/`.startsWith(`${node}/`);
  }
  const attempts = run.attempts.filter(isShown);
  return [
    facts([
      ["Task", run.task],
      ["Started", when(run.started_at)],
      ["Host", run.host === "command" ? h("code", {}, run.command) : run.host],
      ["Branch", run.branch && h("code", {}, run.branch)],
      ["Pull request", pullRequest(run.pull_request)],
      ["Spent", spending(run)],
      ["Run", !run.branch && h("code", {}, run.id)],
    ]),
    run.activity?.length > 0 &&
      section("Steps of gk", h("ul.entries.activity", {}, run.activity.map(activityRow))),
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

function activityRow({ state, subject, remark, ending }) {
  const isCommand = ["running", "ok", "failed", "ran", "stopped"].includes(state);
  return h(
    "li",
    {},
    stateMark(state),
    h(
      "div.what",
      {},
      h("b", {}, `${wordOf(state)}: ${subject}`),
      h(isCommand ? "span.help.code.clipped" : "span.help", {}, remark),
    ),
    ending && h("span.help", {}, ending),
  );
}

function attemptRow(run, attempt) {
  const { number, node, job, item, purpose, result, routed_to, files, checks, timeline, status } = attempt;
  const hasAsked = result === "ask-for-approval";
  const details = [
    purpose !== "work" && (purpose === "support" ? attempt.kind : purpose),
    attempt.round > 1 && `round ${attempt.round}`,
    attempt.attempt > 1 && `attempt ${attempt.attempt}`,
    status === "running" && timeline?.at(-1)?.summary,
    hasAsked
      ? answerOf(attempt) || "asked for approval"
      : [result !== "completed" && result, routed_to && `→ ${routed_to}`].filter(Boolean).join(" "),
    checks?.some((check) => !check.passed) && "a check failed",
    files?.length > 0 && counted(files.length, "file"),
  ];
  return h(
    "li",
    {},
    stateMark(attemptState(attempt)),
    h(
      "div.what",
      {},
      h(
        "button.bare.covering",
        { type: "button", "data-focus": number, onclick: () => showAttempt(run.id, attempt) },
        job ?? node,
      ),
      item && h("span.clipped", { title: item }, item),
      h("span.help.clipped", {}, details.filter(Boolean).join(" · ") || attempt.agent || attempt.kind),
    ),
    h("span.help", {}, duration(attempt.duration_ms)),
  );
}
