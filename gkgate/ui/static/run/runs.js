// The list of runs, kept current for the whole page, and the words for how things stand.

import { inOrder, poller, read } from "../common/api.js";
import { mark, pill } from "../common/parts.js";

const listeners = [];

export const runs = {
  all: null,
  failure: null,
  watch: (listener) => listeners.push(listener),
  refresh: inOrder(
    () => read("runs"),
    (all) => announce(all, null),
  ),
};

function announce(all, failure) {
  Object.assign(runs, { all, failure });
  for (const listener of listeners) listener(all);
}

poller(runs.refresh, 1500, (failure) => announce(runs.all ?? [], failure)).start();

export const isLive = ({ status }) => ["running", "waiting", "active"].includes(status);

/** A kit's run is continued by its host. */
export const canContinue = (run) =>
  Boolean(run.branch) && ["interrupted", "stopped", "failed", "blocked", "edited"].includes(runState(run));

export const nameOf = ({ id, graph, task }) => [graph ?? id, task].filter(Boolean).join(" · ");

// Of runs, nodes and attempts: the word to show, its tone and its icon.
const STATES = new Map(
  Object.entries({
    running: ["Running", "busy", "busy"],
    active: ["Running", "busy", "busy"],
    ready: ["Running", "busy", "busy"],
    waiting: ["Needs approval", "warn", "pause"],
    interrupted: ["Interrupted", "warn", "pause"],
    merged: ["MERGE", "good", "check"],
    landed: ["Landed", "good", "check"],
    edited: ["Edited", "warn", "alert"],
    blocked: ["BLOCK", "bad", "cross"],
    done: ["Done", "good", "check"],
    ok: ["Passed", "good", "check"],
    failed: ["Failed", "bad", "cross"],
    fail: ["Failed", "bad", "cross"],
    stopped: ["Stopped", "idle", "stop"],
    unreadable: ["Unreadable", "warn", "alert"],
    // What gk does between attempts.
    ran: ["Ran", "idle", "minus"],
    taken: ["Taken in", "idle", "plus"],
    redo: ["To redo", "idle", "loop"],
    merge: ["Merge", "idle", "branch"],
    push: ["Push", "idle", "branch"],
    warning: ["Warning", "warn", "alert"],
  }),
);

const lookOf = (state) => STATES.get(state) ?? [String(state), "idle", "minus"];
export const wordOf = (state) => lookOf(state)[0];
export const toneOf = (state) => lookOf(state)[1];
export const statePill = (state) => pill(...lookOf(state));

export function runState({ status, stage, state, approvals }) {
  if (stage === "landed" || stage === "edited") return stage;
  if (status === "active" && state === "failed") return state; // its host has yet to end it
  if (status === "active" && approvals?.length) return "waiting";
  return status;
}

export function stateMark(state) {
  const [word, tone, symbol] = lookOf(state);
  return mark(tone, symbol, word);
}

export function when(time) {
  const date = new Date(time ?? NaN);
  if (isNaN(date)) return "";
  return date.toLocaleString([], { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });
}

export function duration(milliseconds) {
  if (milliseconds == null) return "";
  if (milliseconds < 1000) return `${Math.round(milliseconds)} ms`;
  const seconds = milliseconds / 1000;
  if (seconds < 10) return `${seconds.toFixed(1)} s`;
  if (seconds < 60) return `${Math.floor(seconds)} s`;
  return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
}

export const spending = ({ tokens, cost_usd }) =>
  [tokens && `${tokens.toLocaleString()} tokens`, cost_usd && `$${cost_usd.toFixed(2)}`]
    .filter(Boolean)
    .join(" · ");
