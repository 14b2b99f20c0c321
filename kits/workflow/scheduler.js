// The one place that decides what runs next.

const isWorker = (dispatch) => dispatch.kind === "agent" || dispatch.kind === "command";
const whole = (name) => name.replace(/:start$/, ""); // a `graph` node is routed to at its start

function takeFirst(places) {
  const first = [...places].reduce((a, b) => Math.min(a, b));
  places.delete(first);
  return first;
}

class Scheduler {
  constructor(plan, inputs) {
    Object.assign(this, { plan, inputs, routedSteps: 0, finished: 0, injections: [] });
    this.uncurated = plan.curators.map(() => 0);
    this.nodes = new Map(plan.nodes.map((node) => [node.id, node]));
    this.states = new Map(plan.nodes.map((node, place) => [node.id, this.newState(place)]));
    for (const node of plan.nodes) {
      for (const name of [...node.depend_on, ...node.after, ...node.wakers]) this.of(name).followers.push(node.id);
    }
    [this.open, this.issued] = [new Map(), new Map()];
    [this.due, this.held, this.detours, this.started] = [new Set(plan.nodes.keys()), new Set(), new Set(), new Set()];
    this.advance();
  }

  newState(place) {
    const lists = { followers: [], inbox: [], notes: [], items: [], parts: [], seen: new Map() };
    return { place, status: "pending", outcome: success(""), routedTo: "", round: 0, dryRounds: 0, ...lists };
  }

  of(name) {
    return this.states.get(name);
  }

  is(name, ...statuses) {
    return statuses.includes(this.of(name).status);
  }

  answer(id, outcome) {
    const asked = this.open.get(id);
    this.open.delete(id);
    asked?.proceed(outcome);
    this.advance();
  }

  steps(tokens) {
    const { budget_tokens: budget, max_workers: most = Infinity } = this.plan.limits;
    const asked = [...this.open.values()].map((each) => each.dispatch);
    const running = asked.filter((each) => this.started.has(each.id));
    const waiting = asked.filter((each) => !this.started.has(each.id));
    const failed = this.plan.nodes.find(({ id, within }) => this.is(id, "fail") && !this.of(id).routedTo && !within);
    if (failed) {
      const { output: cause, rejects } = this.of(failed.id).outcome;
      const what = rejects ? "rejected the work" : "failed";
      return { status: "failed", reason: `${failed.id} ${what}${cause && `: ${cause}`}`, ready: [] };
    }
    if (tokens >= budget && waiting.some((each) => each.kind === "agent")) {
      return { status: "failed", reason: `limits.budget_tokens is spent: ${tokens} of ${budget}`, ready: [] };
    }
    const workers = waiting.filter(isWorker).slice(0, Math.max(0, most - running.filter(isWorker).length));
    const ready = [...waiting.filter((each) => !isWorker(each)), ...workers];
    if (asked.length) return { status: "running", reason: "", ready };
    return { status: "done", reason: "nothing is left to run", ready };
  }

  advance() {
    const reminders = this.injections.length;
    let reminded = false;
    while (this.due.size || (this.held.size && !this.detours.size)) {
      const isReleased = !this.due.size;
      const node = this.plan.nodes[takeFirst(isReleased ? this.held : this.due)];
      const state = this.of(node.id);
      const verdict = state.status === "pending" && this.verdict(node);
      if (verdict === "held" && !isReleased) this.held.add(state.place);
      else if (verdict === "skipped" || verdict === "blocked") {
        state.status = verdict;
        this.lookAt(state.followers);
      } else if (verdict) {
        reminded ||= node.kind !== "loop" && node.task?.kind === "agent";
        this.start(node, state);
      }
    }
    if (reminded) this.injections.splice(0, reminders);
  }

  verdict(node) {
    const state = this.of(node.id);
    const awaited = [...node.depend_on, ...node.after, ...(state.woken ? [] : node.wakers)];
    if (awaited.some((name) => this.is(name, "pending", "running"))) return null;
    const earlier = node.depend_on.map((name) => this.of(name));
    if (node.sleeps && !state.woken && !node.joins?.some((name) => this.is(name, "ok"))) return "skipped";
    if (this.isBlocked(node, earlier)) return "blocked";
    if (earlier.length && !state.woken && earlier.every((each) => each.status === "skipped")) return "skipped";
    return !state.woken && earlier.some((each) => each.routedTo) ? "held" : "start";
  }

  isBlocked(node, earlier) {
    if (node.kind === "graph") return earlier[0].status === "blocked";
    const failed = earlier.filter((each) => each.status === "fail");
    if (failed.some((each) => !each.routedTo)) return node.kind !== "loop";
    const failedToHere = (each) => each.status === "fail" && each.routedTo === node.id;
    if (this.of(node.id).woken && [...this.states.values()].some(failedToHere)) return false;
    const handlers = node.depend_on.map(whole);
    const isHandled = failed.every((each) => handlers.includes(whole(each.routedTo)));
    return !isHandled || earlier.some((each) => each.status === "blocked");
  }

  start(node, state) {
    Object.assign(state, { status: "running", notes: state.inbox, inbox: [] });
    if (node.kind !== "loop") state.round = 0;
    if (state.woken || node.optional) this.detours.add(node.id);
    this.drive(node.id, program(new Job(this, node)), (outcome) => this.finish(node, outcome));
  }

  drive(owner, running, then, value) {
    const { done, value: wanted } = running.next(value);
    if (done) return then(wanted);
    const proceed = (outcome) => this.drive(owner, running, then, outcome);
    if (!Array.isArray(wanted)) {
      this.issued.set(wanted.node, (this.issued.get(wanted.node) ?? 0) + 1);
      const id = `${wanted.node}#${this.issued.get(wanted.node)}`;
      return this.open.set(id, { dispatch: { ...wanted, id }, owner, proceed });
    }
    const outcomes = [];
    let left = wanted.length;
    wanted.forEach((part, place) =>
      this.drive(owner, part, (outcome) => {
        outcomes[place] = outcome;
        if (--left === 0) proceed(outcomes);
      }),
    );
    if (!wanted.length) proceed([]);
  }

  finish(node, outcome) {
    const state = this.of(node.id);
    this.detours.delete(node.id);
    if (node.kind === "loop" && outcome.result === AGAIN) return this.nextRound(node, outcome);
    let route = routeFor(node, outcome);
    const most = this.plan.limits.max_steps;
    if (route && this.routedSteps >= most) {
      const reason = `limits.max_steps allows no more than ${most} routed steps`;
      const rejects = isRejection(node, outcome.result);
      const findings = rejects && { ...outcome, ...failure(`${reason}\n\n${outcome.output}`, true), rejects };
      [route, outcome] = [null, findings || failure(reason, true)];
    } else if (route) this.routedSteps += 1;
    const waiting = state.inbox;
    Object.assign(state, { status: outcome.status, outcome, finished: ++this.finished, inbox: [] });
    state.routedTo = route?.to ?? "";
    this.lookAt(state.followers);
    if (route) this.wake(route.to, [described(node.id, outcome)]);
    if (waiting.length) this.wake(node.id, waiting);
  }

  nextRound(loop, outcome) {
    const heads = loop.heads.filter((name) => !this.is(name, "skipped"));
    this.reopen([...loop.heads, ...loop.depend_on]);
    for (const name of heads) {
      Object.assign(this.of(name), { woken: this.nodes.get(name).sleeps, inbox: [[loop.id, outcome.output]] });
    }
  }

  wake(name, notes) {
    const state = this.of(name);
    const inbox = [...state.inbox, ...notes];
    if (state.status !== "running") this.reopen([name]);
    Object.assign(state, { woken: true, inbox });
  }

  reopen(names) {
    const [pending, seen] = [[...names], new Set(names)];
    while (pending.length) {
      const name = pending.pop();
      const state = this.of(name);
      if (this.is(name, "ok", "fail")) Object.assign(state, { round: 0, dryRounds: 0, seen: new Map() });
      if (state.status === "running") this.withdraw(name);
      Object.assign(state, { status: "pending", woken: false, routedTo: "", inbox: [] });
      this.lookAt([name]);
      for (const later of state.followers) {
        const onlyWakes = this.nodes.get(later).wakers.includes(name) && !this.is(later, "skipped");
        if (!seen.has(later) && !onlyWakes) {
          seen.add(later);
          pending.push(later);
        }
      }
    }
  }

  withdraw(name) {
    this.detours.delete(name);
    for (const [id, { owner }] of this.open) if (owner === name) this.open.delete(id);
  }

  lookAt(names) {
    for (const name of names) this.due.add(this.of(name).place);
  }
}
