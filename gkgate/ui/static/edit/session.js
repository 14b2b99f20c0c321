// The graph that is being edited, as the server last described it. Requests go one at a time, in order.

import { change, expected, read, showToUser } from "../common/api.js";
import { toast } from "../common/overlays.js";

export const own = (holder, key) => (holder != null && Object.hasOwn(holder, key) ? holder[key] : undefined);
export const isMap = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
/** One value that was written where a list belongs is its only item, so that adding another keeps it. */
export const listOf = (value) => [value ?? []].flat();
export const mapOf = (value) => (isMap(value) ? value : {});

/** An edit in words that can be copied. */
export function describe({ set, value, unset, rename, to }) {
  if (rename) return `${rename.join(".")}: renamed to ${to}`;
  if (unset) return `${unset.join(".")}: removed`;
  return `${set.join(".")}: ${typeof value === "string" ? value : JSON.stringify(value)}`;
}

export class Session {
  view = null;
  isOffline = false;
  /** The edits that did not reach the server, by their path. They are sent once it answers again. */
  undelivered = new Map();
  #last = Promise.resolve();
  #unsent = null;
  #underWay = 0;
  #isFormStale = false;
  #renames = [];

  /** `onChange(isEcho)`: an echo only confirms what was typed, so the form must be left alone. */
  constructor(file, onChange) {
    Object.assign(this, { file, onChange });
  }

  get isBusy() {
    return this.#underWay > 0;
  }

  get nodes() {
    return mapOf(this.view?.data?.nodes);
  }

  node(id) {
    return mapOf(own(this.nodes, id));
  }

  /** `values` is a function, so that it sees the outcome of the requests before it. */
  call(name, values = () => ({}), isEcho = false) {
    return this.#inTurn(async () => {
      const asked = { file: this.file, ...values() };
      asked.edits &&= asked.edits.map((edit) => this.#upToDate(edit));
      const view = await change(name, asked).catch((failure) => {
        if (failure.code === "OFFLINE") this.#hold(asked.edits ?? []);
        throw failure;
      });
      this.#renames.push(...(asked.edits ?? []).filter((edit) => edit.rename));
      return view;
    }, isEcho);
  }

  edit(edits) {
    return this.call("edit", () => ({ edits: edits() }));
  }

  /** Of the keystrokes that pile up while a request is under way, only the last is sent. */
  type(edit, group) {
    if (this.#unsent?.group === group) {
      this.#unsent.edits = [edit];
      return;
    }
    const request = (this.#unsent = { edits: [edit], group });
    const values = () => {
      if (this.#unsent === request) this.#unsent = null;
      return { ...request, known: this.view?.revision ?? "" };
    };
    this.call("edit", values, true).catch((error) => showToUser(expected(error)));
  }

  async poll() {
    if (this.isBusy) return;
    const known = this.isOffline ? "" : (this.view?.revision ?? "");
    await this.#inTurn(() => read("graph", { file: this.file, known }));
    const edits = [...this.undelivered.values()];
    this.undelivered.clear();
    await Promise.allSettled(edits.map((edit) => this.#deliver(edit)));
  }

  /** The graph may have changed meanwhile, so that the edit no longer fits. */
  async #deliver(edit) {
    await this.edit(() => [edit]).catch((failure) => {
      if (failure.code !== "OFFLINE") toast(failure.message, describe(edit), "bad");
    });
  }

  /** The server may have got a request whose answer was lost, so only what is safe to repeat is held. */
  #hold(edits) {
    for (const edit of edits) {
      const path = edit.set ?? edit.unset ?? edit.rename;
      if (path && typeof edit.unset?.at(-1) !== "number") this.undelivered.set(JSON.stringify(path), edit);
    }
  }

  /** Findings also depend on criteria and nested graphs, which the revision does not cover. */
  reload() {
    return this.#inTurn(() => read("graph", { file: this.file }));
  }

  #inTurn(request, isEcho = false) {
    this.#underWay++;
    const done = this.#last.then(async () => {
      let view = null;
      try {
        view = await request();
        this.isOffline = false;
      } catch (failure) {
        this.isOffline = failure.code === "OFFLINE";
        throw failure;
      } finally {
        this.#receive(view, isEcho);
      }
    });
    this.#last = done.catch(() => {});
    return done.then(); // unlike `done`, this reports a failure that the caller ignores
  }

  /** The form is built anew only when no request is left, or it would take back what was typed since. */
  #receive(view, isEcho) {
    if (view) {
      const hasNewNotice = view.notices.length > this.view?.notices.length;
      if (!isEcho || view.has_news || hasNewNotice) this.#isFormStale = true;
      this.view = view;
    }
    this.#underWay--;
    const rebuilds = this.#underWay === 0 && this.#isFormStale && !this.isOffline;
    if (rebuilds) {
      this.#isFormStale = false;
      this.#renames = [];
    }
    if (this.view && (view || rebuilds || this.isOffline)) this.onChange(!rebuilds);
  }

  /** Until it is built anew, the form knows what was renamed by its old name. */
  #upToDate(edit) {
    const [kind, path] = Object.entries(edit)[0];
    if (kind === "delete") return edit;
    const follow = (steps, { rename, to }) =>
      rename.every((step, index) => step === steps[index]) ? steps.with(rename.length - 1, to) : steps;
    return { ...edit, [kind]: this.#renames.reduce(follow, path) };
  }
}
