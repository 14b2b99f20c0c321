// The questions that runs ask, above whichever view is shown.

import { change } from "../common/api.js";
import { h } from "../common/dom.js";
import { button, counted, mark } from "../common/parts.js";
import { address, here } from "../common/place.js";
import { nameOf, runs, when } from "./runs.js";

// A banner is made once and never moved, so that nothing disturbs what is being typed in it.
const banners = new Map();

/** Each run's oldest question. While one run is open, those of the others only link to their runs. */
export function showApprovals() {
  const waiting = new Set();
  for (const run of (runs.all ?? []).toReversed()) {
    const [asked] = run.approvals ?? [];
    if (!asked && !run.questions?.length) continue;
    const key = JSON.stringify([run.id, asked?.dispatch ?? run.questions]);
    waiting.add(key);
    if (!banners.has(key)) {
      banners.set(key, asked ? questionBanner(run, asked, key) : acceptanceBanner(run));
      document.getElementById("approvals").append(banners.get(key));
    }
  }
  const place = here();
  const open = place.view === "verdict" ? place.run : place.id;
  for (const [key, banner] of banners) {
    const isSending = banner.querySelector("[aria-busy]");
    const isOver = !waiting.has(key) && !isSending;
    if (isOver && !banner.querySelector("input")?.value) dismiss(key);
    banner.classList.toggle("over", isOver);
    banner.classList.toggle("other", !isOver && Boolean(open) && open !== banner.dataset.run);
    // That run's verdict has the questions in full.
    banner.hidden = banner.matches(".acceptance") && place.run === banner.dataset.run;
  }
}

function dismiss(key) {
  banners.get(key)?.remove();
  banners.delete(key);
  sessionStorage.removeItem(key);
}

/** Only the task gives way in a narrow window. */
const title = (run, href, what) =>
  h(
    "a",
    { href, title: `${nameOf(run)}\n${run.id}` },
    h("span.clipped", {}, `${when(run.started_at)} · ${nameOf(run)}`),
    h("span", {}, what),
  );

function questionBanner(run, { node, item, dispatch, question }, key) {
  const answer = h("input", {
    "aria-label": "Answer",
    placeholder: "Answer (optional)",
    value: sessionStorage.getItem(key) ?? "",
    oninput: () => sessionStorage.setItem(key, answer.value),
  });
  const reply = (reject) => async () => {
    await change("approve", { id: run.id, dispatch, answer: answer.value, reject });
    dismiss(key);
    await runs.refresh();
  };
  return h(
    "section.approval",
    { role: "alert", "aria-label": "Approval", "data-run": run.id },
    mark("warn", "pause"),
    h(
      "div.question",
      {},
      title(run, address("run", { id: run.id }), `${node} asks for approval${item && ` on ${item}`}`),
      h("p", {}, question),
      h("span.help.if-over", {}, "This no longer waits for an answer. Yours was not sent."),
    ),
    h(
      "div.reply",
      {},
      answer,
      button("Reject", reply(true), { style: "if-open" }),
      button("Approve", reply(false), { style: "primary.if-open", symbol: "check" }),
      button("Dismiss", () => dismiss(key), { style: "if-over" }),
    ),
  );
}

function acceptanceBanner(run) {
  const verdict = address("verdict", { run: run.id });
  const [first, ...others] = run.questions;
  return h(
    "section.approval.acceptance",
    { role: "alert", "aria-label": "Acceptance", "data-run": run.id },
    mark("warn", "pause"),
    h(
      "div.question",
      {},
      title(run, verdict, "the gate needs your acceptance"),
      h("p", {}, first, others.length > 0 && `, and ${counted(others.length, "other")}`),
    ),
    h(
      "div.reply",
      {},
      button("Read and decide", () => void (location.hash = verdict), { style: "primary" }),
    ),
  );
}
