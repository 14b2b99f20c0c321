// A run's question, above whichever view is shown.

import { change } from "../common/api.js";
import { h, redraw } from "../common/dom.js";
import { button, mark } from "../common/parts.js";
import { address } from "../common/place.js";
import { runs } from "./runs.js";

/** One at a time, the oldest run's first. */
export function showApprovals(all) {
  const [asked = null] = all
    .toReversed()
    .flatMap(({ id, approvals = [] }) => approvals.map((each) => ({ id, ...each })));
  redraw(document.getElementById("approvals"), asked, () => asked && banner(asked));
}

function banner({ id, node, dispatch, question }) {
  const answer = h("input", { "aria-label": "Answer", placeholder: "Answer (optional)" });
  const reply = (reject) => async () => {
    await change("approve", { id, dispatch, answer: answer.value, reject });
    await runs.refresh();
  };
  return h(
    "section.approval",
    { role: "alert", "aria-label": "Approval" },
    mark("warn", "pause"),
    h(
      "div.question",
      {},
      h("a", { href: address("run", { id }) }, `${node} asks for approval`),
      h("p", {}, question),
    ),
    h(
      "div.reply",
      {},
      answer,
      button("Reject", reply(true)),
      button("Approve", reply(false), { style: "primary", symbol: "check" }),
    ),
  );
}
