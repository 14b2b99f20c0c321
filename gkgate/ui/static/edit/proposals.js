// Asking an agent to draft or review the graph. Its answer waits on the server, as a diff to accept.

import { change, inOrder, poller, read } from "../common/api.js";
import { h, redraw } from "../common/dom.js";
import { hostChoice } from "../common/host_choice.js";
import { icon } from "../common/icons.js";
import { dialog, formDialog } from "../common/overlays.js";
import { button, diff, failureNote, labelled, note } from "../common/parts.js";
import { go } from "../common/place.js";

export class Proposals {
  element = h("div");
  #refresh = inOrder(
    () => read("jobs"),
    (jobs) => this.#draw(jobs.proposal),
  );
  watch = poller(this.#refresh, 1000);
  #isAwaited = false; // until its outcome has been shown

  constructor(editor) {
    this.editor = editor;
  }

  draft() {
    const sentence = h("textarea", {
      rows: 3,
      required: true,
      placeholder: "Fix a bug with a failing test first, then have it reviewed",
    });
    this.#ask("draft", "Draft a graph", labelled("What should it do?", sentence), () => ({
      sentence: sentence.value,
    }));
  }

  review() {
    const focus = h("textarea", { rows: 2, placeholder: "Optional" });
    const help = "An agent reads the saved file and proposes changes. Nothing changes until you accept them.";
    this.#ask("review", "Review this graph", labelled("What should it look at?", focus, help), () => ({
      focus: focus.value,
    }));
  }

  #ask(kind, title, field, values) {
    const { project, session } = this.editor;
    const host = hostChoice(project.hosts, session.view.data?.host);
    formDialog(title, [field, host.fields], "Ask the agent", async () => {
      await change(kind, { file: session.file, ...values(), ...host.chosen() });
      this.#isAwaited = true;
      await this.#refresh();
    });
  }

  async #draw(job) {
    redraw(this.element, job ?? null, () => job && this.#bar(job));
    if (job?.status === "running") this.#isAwaited = true;
    else if (job && this.#isAwaited && !document.querySelector("dialog")) await this.#open(job);
  }

  #bar(job) {
    if (job.status === "running") {
      const doing = `An agent is ${job.kind}ing ${job.file}…`;
      return h(
        "div.bar.busy",
        {},
        icon("busy"),
        h("span", {}, doing),
        button("Cancel", () => this.#drop()),
      );
    }
    const outcome = `The ${job.kind} of ${job.file} ${job.error ? "failed" : "is ready"}.`;
    return h(
      `div.bar.${job.error ? "bad" : "busy"}`,
      {},
      h("span", {}, outcome),
      button("Show", () => this.#open(job)),
    );
  }

  /** The diff is worked out against the graph as it is now, with its unsaved changes. */
  async #open(job, remark) {
    const { kind, file, result, error } = job;
    this.#isAwaited = false;
    const shown = result && (await read("proposed_changes"));
    const closing = (action) => async () => {
      box.close();
      await action();
    };
    const hasChanges = shown?.diff.length > 0;
    const content = error
      ? failureNote(error)
      : [
          h("p.prose", {}, result.summary),
          remark && note("warn", remark),
          shown.left_out.length > 0 &&
            note("warn", `Left out, because you have changed it too: ${shown.left_out.join(", ")}`),
          hasChanges ? diff(shown.diff) : h("p.help", {}, "There is nothing to change."),
        ];
    const buttons = [
      button(
        hasChanges ? "Reject" : "Dismiss",
        closing(() => this.#drop()),
      ),
    ];
    if (hasChanges)
      buttons.push(
        button(
          "Accept",
          closing(() => this.#accept(job, shown)),
          { style: "primary" },
        ),
      );
    const box = dialog(`${kind === "draft" ? "Draft" : "Review"} of ${file}`, content, {
      buttons,
      wide: true,
    });
  }

  async #accept(job, shown) {
    const { session, canvas } = this.editor;
    const { file } = job;
    if (JSON.stringify(await read("proposed_changes")) !== JSON.stringify(shown))
      return this.#open(job, "The graph has changed meanwhile. This is what accepting does now.");
    await change("accept");
    canvas.viewport.isSteered = false;
    if (file === session.file) await session.reload();
    else go("edit", { file });
    await this.#refresh();
  }

  async #drop() {
    await change("drop_job", { kind: "proposal" });
    await this.#refresh();
  }
}
