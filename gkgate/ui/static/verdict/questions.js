// What only a person can settle: changed rules, retired tests and rejections to overrule.

import { change } from "../common/api.js";
import { h } from "../common/dom.js";
import { formDialog } from "../common/overlays.js";
import { button, labelled } from "../common/parts.js";
import { go } from "../common/place.js";
import { runs } from "../run/runs.js";

/** `run` is absent for the working tree. */
export function questionsCard({ questions, run }, subject, refresh) {
  const ids = questions.map(({ id }) => id);
  async function answer(values) {
    await change("answer_questions", { ...subject, ids, ...values });
    await runs.refresh();
    if (run?.branch) go("run", { id: run.id });
    else await refresh();
  }
  function refuse() {
    const message = h("textarea", { rows: 3 });
    const field = labelled("Message", message, "Optional. The agent is told to undo this, and why.");
    formDialog("Send it back", field, "Send back", () => answer({ refuse: true, message: message.value }));
  }
  const takesAnswer = !run || run.takes_answer;
  return h(
    "section.questions.stack.warn",
    { "aria-label": "Needs acceptance" },
    h("h2", {}, "A person must accept"),
    h(
      "ul.files",
      {},
      questions.map(({ text }) => h("li", {}, text)),
    ),
    h(
      "div.row",
      {},
      h("p.help.what", {}, effectOf(run)),
      takesAnswer &&
        h(
          "div.row.unbroken",
          {},
          run?.branch && button("Refuse", refuse),
          button("Accept", () => answer({}), { symbol: "check", style: "primary" }),
        ),
    ),
  );
}

function effectOf(run) {
  if (!run) return "Accepting holds only on this page. A pull request needs its label.";
  if (!run.takes_answer) return "The run asks for this once nothing else blocks it.";
  return "Accepting is recorded with the run. A pull request still needs its label.";
}
