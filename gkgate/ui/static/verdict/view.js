// The Verdict view.

import { change, inOrder, poller, read } from "../common/api.js";
import { h, redraw } from "../common/dom.js";
import { blank, button, failureNote, mark, note, some, withCode } from "../common/parts.js";
import { address, go } from "../common/place.js";
import { offerToContinue } from "../run/resume.js";
import { canContinue, nameOf, runs, statePill, when } from "../run/runs.js";
import { memorySearch } from "./memory.js";
import { questionsCard } from "./questions.js";
import { keyCard } from "./scorecard.js";

/** A failed run's own reason says more than the objection that it begins with. */
function reasonsOf(objections, run) {
  const [reason] = (run?.reason ?? "").split("\n");
  return objections.map((text) => (reason.startsWith(text) ? reason : text));
}

export function verdictView(project) {
  const banner = h("div");
  const questions = h("div");
  const notes = h("div.stack");
  const keys = h("div.keys");
  const picker = h("select", {
    "aria-label": "What is judged",
    onchange: () => go("verdict", { run: picker.value }),
  });
  const opened = new Map();
  const refresh = inOrder(ask, draw);
  const watch = poller(refresh, 1500, showFailure);
  let subject = null; // the graph's file, and a run if that is judged
  let inFull = false;

  async function ask() {
    const asked = subject;
    if (!asked) return {};
    // In this order: once the job has ended, the verdict includes what it recorded.
    const { gate } = await read("jobs");
    const verdict = await read("verdict", { ...asked, in_full: inFull ? "yes" : "" });
    return { asked, gate, verdict };
  }

  function draw({ asked, gate, verdict }) {
    if (asked !== subject) return;
    const job = asked.run ? null : gate;
    const { word, objections, summary, due, run } = verdict;
    const remarks = [...new Set([...verdict.notes, ...(job?.result ?? [])])];
    const active = !run && runs.all?.find(({ status }) => status === "active");
    redraw(banner, [word, objections, summary, due, run, job, verdict.questions], () =>
      bannerOf(verdict, job),
    );
    redraw(
      questions,
      [verdict.questions, run],
      () => verdict.questions.length > 0 && questionsCard(verdict, asked, refresh),
    );
    redraw(notes, [remarks, job?.error, active?.id], () => [
      job?.error && failureNote(job.error),
      active && activeRunNote(active),
      remarks.map((text) => note("warn", text)),
    ]);
    redraw(keys, [asked, verdict.keys, verdict.folded], () => [
      verdict.keys.map((key) => keyCard(key, asked, opened)),
      verdict.folded.length > 0 && foldedKeys(verdict.folded),
    ]);
  }

  function bannerOf({ word, objections, summary, due, questions, run }, job) {
    const [tone, symbol] = word === "MERGE" ? ["good", "check"] : ["bad", "cross"];
    return h(
      `section.verdict.${tone}`,
      {},
      mark(tone, symbol),
      h(
        "div.what",
        {},
        h("h1", {}, word),
        reasonsOf(objections, run).map((text) => h("p.objection", {}, withCode(text))),
        h("p", {}, summary),
        run &&
          h(
            "p.row",
            {},
            h("a.clipped", { href: address("run", { id: run.id }) }, `Run of ${nameOf(run)}`),
            !["merged", "blocked", "active"].includes(run.status) && statePill(run.status),
          ),
      ),
      run ? runAction(run, word) : commandsAction(due, job, questions.length ? "" : "primary"),
    );
  }

  function runAction(run, word) {
    if (canContinue(run)) {
      return button("Continue", () => offerToContinue(project, run.id), { symbol: "play", style: "primary" });
    }
    const isReady = word === "MERGE" && run.branch && run.status === "merged";
    return isReady && button("Take its work", () => go("run", { id: run.id }), { style: "primary" });
  }

  function commandsAction(due, job, style) {
    const act = (name, values) => () => change(name, values).then(refresh);
    if (job?.status === "running") {
      return h(
        "div.row",
        {},
        mark("busy", "busy"),
        `Running ${some(job.at_work.length ? job.at_work : job.keys)}`,
        button("Cancel", act("drop_job", { kind: "gate" })),
      );
    }
    const look = { symbol: "play", style, title: due.join(", ") };
    return due.length > 0 && button("Run what is due", act("run_commands", { file: subject.file }), look);
  }

  const activeRunNote = (run) =>
    h(
      "div.note.warn",
      {},
      "This judges only the files. The run that works on them has ",
      h("a", { href: address("verdict", { run: run.id }) }, "a verdict of its own"),
      ".",
    );

  function foldedKeys(lines) {
    function unfold() {
      inFull = true;
      return refresh();
    }
    const counts = lines.map((line) => h("span.help", {}, line));
    return h("div.key.folded.row", {}, h("div.what", {}, counts), button("Show all", unfold));
  }

  /** An old MERGE must never stay on screen when there is no verdict. */
  function showFailure(failure) {
    redraw(banner, failure.message, () => blank("There is no verdict", failureNote(failure)));
    for (const part of [questions, notes, keys]) redraw(part, null, () => null);
  }

  function drawPicker() {
    if (!subject) return;
    // A run that has ended in the checkout has no files of its own any more.
    const judged = (runs.all ?? [])
      .filter((run) => run.branch || run.status === "active" || run.id === subject.run)
      .map((run) => [run.id, `${when(run.started_at)} · ${nameOf(run).slice(0, 80)}`]);
    redraw(picker, judged, () =>
      [["", "Working tree"], ...judged].map(([value, text]) => h("option", { value }, text)),
    );
    picker.value = subject.run;
  }
  runs.watch(drawPicker);

  return {
    element: h(
      "div.reading",
      {},
      h("div.columns", {}, h("div.stack.roomy", {}, banner, questions, notes, keys), memorySearch()),
    ),
    actions: [picker],
    show({ file, run = "" }) {
      subject = { file, run };
      inFull = false;
      for (const part of [questions, notes, keys]) redraw(part, null, () => null);
      redraw(banner, null, () => h("p.help", {}, "Judging…"));
      drawPicker();
      watch.start();
    },
    hide() {
      subject = null;
      watch.stop();
    },
  };
}
