// The Verdict view.

import { runs, when } from "../run/runs.js";
import { change, poller, read } from "../common/api.js";
import { fill, h, redraw } from "../common/dom.js";
import { blank, button, failureNote, mark, note } from "../common/parts.js";
import { go } from "../common/place.js";
import { memorySearch } from "./memory.js";
import { keyCard } from "./scorecard.js";

export function verdictView() {
  const [banner, notes, keys] = [h("div"), h("div.stack"), h("div.keys")];
  const picker = h("select", {
    "aria-label": "What is judged",
    onchange: () => go("verdict", { run: picker.value }),
  });
  const opened = new Map();
  const watch = poller(refresh, 1500, showFailure);
  let subject = null; // the graph's file, and a run if its branch is judged

  async function refresh() {
    const asked = subject;
    // In this order: once the job has ended, the verdict includes what it recorded.
    const { rerun } = await read("jobs");
    const verdict = await read("verdict", asked);
    if (asked !== subject) return;
    const job = asked.run ? null : rerun;
    const remarks = [...verdict.notes, ...(job?.result ?? [])];
    redraw(banner, [verdict.word, verdict.summary, verdict.due, job?.status], () => bannerOf(verdict, job));
    redraw(notes, [remarks, job?.error], () => [
      job?.error && failureNote(job.error),
      remarks.map((text) => note("warn", text)),
    ]);
    redraw(keys, [asked, verdict.keys], () => verdict.keys.map((key) => keyCard(key, asked, opened)));
  }

  function bannerOf({ word, summary, due }, job) {
    const [tone, symbol] = word === "MERGE" ? ["good", "check"] : ["bad", "cross"];
    const act = (name, values) => () => change(name, values).then(refresh);
    const rerun = button("Rerun what is stale", act("rerun", { file: subject.file }), {
      symbol: "loop",
      style: "primary",
      title: due.join(", "),
    });
    return h(
      `section.verdict.${tone}`,
      {},
      mark(tone, symbol),
      h("div.what", {}, h("h1", {}, word), h("p", {}, summary)),
      job?.status === "running"
        ? h(
            "div.row",
            {},
            mark("busy", "busy"),
            `Running ${job.keys.join(", ")}`,
            button("Cancel", act("drop_job", { kind: "rerun" })),
          )
        : due.length > 0 && rerun,
    );
  }

  /** An old MERGE must never stay on screen when there is no verdict. */
  function showFailure(failure) {
    redraw(banner, failure.message, () => blank("There is no verdict", failureNote(failure)));
    for (const part of [notes, keys]) redraw(part, null, () => null);
  }

  function drawPicker() {
    if (!subject) return;
    const branches = (runs.all ?? [])
      .filter((run) => run.branch)
      .map((run) => [run.id, `Run of ${when(run.started_at)} · ${run.graph}`]);
    redraw(picker, branches, () =>
      [["", "Working tree"], ...branches].map(([value, text]) => h("option", { value }, text)),
    );
    picker.value = subject.run;
  }
  runs.watch(drawPicker);

  return {
    element: h(
      "div.reading",
      {},
      h("div.columns", {}, h("div.stack.roomy", {}, banner, notes, keys), memorySearch()),
    ),
    actions: [picker],
    show({ file, run = "" }) {
      subject = { file, run };
      for (const part of [banner, notes, keys]) redraw(part, null, () => null);
      fill(banner, h("p.help", {}, "Judging…"));
      drawPicker();
      watch.start();
    },
    hide() {
      subject = null;
      watch.stop();
    },
  };
}
