// What the user can do with a run now, and why it stands as it does.

import { change } from "../common/api.js";
import { h } from "../common/dom.js";
import { button, failureNote, note } from "../common/parts.js";
import { go } from "../common/place.js";
import { offerToContinue } from "./resume.js";
import { canContinue, runs } from "./runs.js";

/** `landing` is the job that lands this run, if there is one. `act(name, values)` changes the run. */
export function nextSteps(project, run, landing, act) {
  const { id, status, branch } = run;
  const isLanding = landing?.status === "running";
  const isReady = run.stage === "ready" && !isLanding;
  const isLanded = branch && run.stage === "landed" && !isLanding;
  const hasConflict = landing?.error?.code === "LAND_CONFLICT";
  const isUnpublished = isReady && run.reason;
  const canLand = isReady && !run.pull_request && run.checked_out;
  const canStop = ["running", "waiting", "active", "interrupted"].includes(status) && !run.questions?.length;
  const buttons = [
    canContinue(run) &&
      button("Continue", () => offerToContinue(project, id), { symbol: "play", style: "primary" }),
    isUnpublished && button("Try the pull request again", () => act("resume"), { style: "primary" }),
    canLand &&
      button(`Land on ${run.checked_out}`, () => act("land"), {
        symbol: "branch",
        style: isUnpublished ? "" : "primary",
      }),
    canLand && hasConflict && button("Have the agent resolve it", () => act("land", { with_agent: true })),
    canStop && button("Stop", () => act("stop"), { symbol: "stop" }),
    button("See the verdict", () => go("verdict", { run: id })),
    isLanded && button("Remove", () => remove(id), { symbol: "trash" }),
  ];
  return [h("div.row", {}, buttons), isLanding ? note("busy", "Landing…") : standing(run, landing)];
}

async function remove(id) {
  await change("remove", { id });
  go("run");
  await runs.refresh();
}

function standing(run, landing) {
  const { status, stage, reason, branch } = run;
  if (!branch) return kitStanding(run);
  if (stage === "landed") {
    return note("good", "Its work has landed.", "Remove deletes its worktree, branch and transcripts.");
  }
  if (status === "interrupted") {
    return note("warn", "Its process ended before the run did.", "Continue goes on from there.");
  }
  if (landing?.error && status === "merged") return failureNote(landing.error);
  if (reason && ["failed", "blocked", "stopped", "merged"].includes(status)) {
    return note(status === "stopped" ? "idle" : "bad", reason, hintFor(run));
  }
  if (stage === "edited") {
    return note("warn", "It was MERGE, but its branch has new commits.", "Continue gates them.");
  }
  if (stage !== "ready") return null;
  if (run.pull_request) return note("good", "Its work is ready.", "Merge its pull request to take it.");
  const how = run.checked_out
    ? `If ${run.checked_out} has moved, landing merges it into the run and gates that first.`
    : "Switch to the branch that should get it, and land it.";
  return note("good", "Its work is ready.", how);
}

function hintFor({ status, attempts }) {
  if (status === "merged") return null;
  if (status === "stopped") return "Continue goes on from there.";
  const wasRejected = attempts.at(-1)?.answer?.approved === false;
  if (wasRejected) return "Continue, and tell the agent what to do instead.";
  return "Commit a fix, or correct the graph or the host, and continue.";
}

const kitStanding = ({ id, state, status, reason, ended }) => [
  state === "failed" && reason && note("bad", reason),
  ended &&
    status !== "merged" &&
    note("idle", "This run was driven from outside the canvas.", `Continue it with: gk run resume ${id}`),
];
