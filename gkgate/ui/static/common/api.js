// Calling the server. Addresses are relative, so the token in the page's own address goes along.

import { toast } from "./overlays.js";

export class Failure extends Error {
  constructor({ code, message, hint = "", details = {} }) {
    super(message);
    Object.assign(this, { code, hint, details });
  }
}

// Each tab undoes only its own steps. The id is stored just while the page reloads, since a duplicated tab
// would copy it.
const tab = sessionStorage.getItem("tab") ?? crypto.randomUUID();
sessionStorage.removeItem("tab");
addEventListener("pagehide", () => sessionStorage.setItem("tab", tab));

export const urlOf = (name, values = {}) => `api/${name}?${new URLSearchParams(values)}`;

export const read = (name, values) => ask(urlOf(name, values));

export const change = (name, values = {}) =>
  ask(`api/${name}`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(values),
  });

async function ask(url, options = {}) {
  const headers = { ...options.headers, "gk-tab": tab };
  const response = await fetch(url, { ...options, headers }).catch(() => null);
  const isGone = !response || response.status === 403;
  document.getElementById("offline").hidden = !isGone;
  if (isGone) throw new Failure({ code: "OFFLINE", message: "gk ui does not answer" });
  if (response.headers.get("content-type") !== "application/json") {
    throw new Failure({ code: "REFUSED", message: await response.text() });
  }
  const reply = await response.json();
  if (reply.status !== "ok") throw new Failure(reply.error);
  return reply.data;
}

/** Calls `step` again and again while the page is in view. A failure goes to `onFailure`. */
export function poller(step, pause, onFailure = () => {}) {
  let round = 0;
  async function loop(own) {
    while (own === round) {
      if (!document.hidden) await step().catch((error) => own === round && onFailure(expected(error)));
      await new Promise((resolve) => setTimeout(resolve, pause));
    }
  }
  return { start: () => void loop(++round), stop: () => void ++round };
}

/** For a refresh that may overlap with itself. `apply` never gets an answer older than its last one. */
export function inOrder(ask, apply) {
  let asked = 0;
  let applied = 0;
  return async () => {
    const own = ++asked;
    const answer = await ask();
    if (own < applied) return;
    applied = own;
    await apply(answer);
  };
}

export function expected(error) {
  if (!(error instanceof Failure)) reportError(error);
  return error;
}

/** That the server is away has a bar of its own. */
export function showToUser({ code, message, hint }) {
  if (code !== "OFFLINE") toast(message, hint, "bad");
}

// Whatever an action does not handle itself is shown to the user.
addEventListener("unhandledrejection", (event) => {
  if (event.reason instanceof Failure) event.preventDefault();
  showToUser(event.reason);
});
