// The graph that is being edited, as the server last described it. Requests go one at a time, in order.

import { change, read } from "../common/api.js";

export const own = (holder, key) => (holder != null && Object.hasOwn(holder, key) ? holder[key] : undefined);
export const isMap = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
export const listOf = (value) => (Array.isArray(value) ? value : []);
export const mapOf = (value) => (isMap(value) ? value : {});

export class Session {
  view = null;
  #last = Promise.resolve();
  #unsent = null;
  #underWay = 0;
  #isFormStale = false;
  #renames = [];

  /** `onChange(isEcho)`: an echo only confirms what was typed, so the form must be left alone. */
  constructor(file, onChange) {
    Object.assign(this, { file, onChange });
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
      const view = await change(name, asked);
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
      return request;
    };
    this.call("edit", values, true);
  }

  async poll() {
    if (!this.#underWay)
      await this.#inTurn(() => read("graph", { file: this.file, known: this.view?.revision ?? "" }));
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
      } finally {
        this.#receive(view, isEcho);
      }
    });
    this.#last = done.catch(() => {});
    return done.then(); // unlike `done`, this reports a failure that the caller ignores
  }

  /** The form is built anew only when no request is left, or it would take back what was typed since. */
  #receive(view, isEcho) {
    const hasClashed = view?.notices.length > this.view?.notices.length;
    this.#isFormStale ||= Boolean(view) && (!isEcho || hasClashed);
    this.view = view ?? this.view;
    const rebuilds = --this.#underWay === 0 && this.#isFormStale;
    if (rebuilds) [this.#isFormStale, this.#renames] = [false, []];
    if (this.view && (view || rebuilds)) this.onChange(!rebuilds);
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
