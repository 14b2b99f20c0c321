// What each kind of node does. A program yields a dispatch, or programs to run side by side.

function* program(job) {
  const { node } = job;
  const outcome = yield* node.kind === "loop" ? endRound(job) : rounds(job);
  if (outcome.status === "fail") {
    if (node.record && !node.rejections && !node.prepares) {
      yield recording(node, (!job.hasPrinted && outcome.output) || "It failed.", true);
    }
    return outcome;
  }
  const route = routeFor(node, outcome);
  const rejects = isRejection(node, outcome.result);
  if (node.labels && !route) {
    const label = clip(outcome.result || outcome.output, 200);
    return failure(`No route matches the label '${label}', and there is no fallback.`);
  }
  if (node.record) {
    const recorded = yield recording(node, wholeReply(outcome), rejects || Boolean(route?.back));
    if (recorded.status === "fail") return failure(recorded.output);
  }
  if (rejects && !route) return { ...outcome, status: "fail", rejects };
  for (const hook of node.hooks) yield dispatchOf(hook);
  return "curator" in node ? yield* curate(job, outcome) : outcome;
}

const recording = (node, prompt, rejects) =>
  dispatchOf(node.record, [], { prompt, rejects, ...(node.reviews && { reviews: true }) });

function* rounds(job) {
  const { node, state } = job;
  const advice = [];
  for (;;) {
    state.round += 1;
    const outcome = yield* KINDS[node.kind](job);
    if (outcome.status === "ok" || outcome.final || node.rounds === 1) return outcome;
    if (state.round >= node.rounds) {
      return failure(`Its loop is exhausted after round ${state.round}. ${outcome.output}`);
    }
    const setback = clip(outcome.output, HANDOVER / 2) || "It gave no reason.";
    const { advisor } = node;
    if (advisor && state.round >= advisor.after_failed_rounds && advice.length < advisor.max_calls) {
      const guidance = yield* job.ask(advisor.task, [
        ["The task", clip(node.task.prompt, HANDOVER / 2)],
        ["The last failure", setback],
      ]);
      advice.push(["Advisor guidance", guidance.status === "ok" ? guidance.output : ""]);
    }
    job.feedback = [[`Why round ${state.round} failed`, setback], ...advice];
  }
}

function* once(job) {
  const { node } = job;
  const seen = node.gate && (yield dispatchOf(node.gate));
  if (seen?.status === "fail") {
    job.hasPrinted = true;
    return failure(seen.output);
  }
  const outcome = yield* job.work(job.context());
  if (outcome.status === "fail" || !node.refuters) return outcome;
  const evaluation = digest([...job.handedOver(), described(node.id, outcome)]);
  const votes = yield node.refuters.map((task) => job.ask(task, [["The evaluation", evaluation]]));
  const against = votes.filter((vote) => !survived(vote)).map((vote) => ["refuter", vote.output]);
  return votes.length - against.length >= node.threshold ? outcome : failure(`Refuted.\n\n${digest(against)}`);
}

function* start(job) {
  if (!job.node.gate) return success(digest(job.handedOver()));
  const stamp = yield dispatchOf(job.node.gate);
  return { ...success(""), result: stamp.result ?? "" };
}

function* curate(job, outcome) {
  const { run, node } = job;
  const curator = run.plan.curators[node.curator];
  run.uncurated[node.curator] += 1;
  if (run.uncurated[node.curator] < curator.every) return outcome;
  run.uncurated[node.curator] = 0;
  const reply = yield* job.ask(curator.task, [["The step that just ended", digest([described(node.id, outcome)])]]);
  const last = reply.output.trim().split("\n").at(-1);
  const text = last.startsWith("INJECTION:") ? last.slice("INJECTION:".length).trim() : "";
  if (reply.status === "ok" && text && text !== "null") run.injections.push(clip(text, 2000));
  else if (!curator.may_be_silent) {
    return failure("NULL_INTERVENTION_FORBIDDEN: the curator gave no `INJECTION:` line.", true);
  }
  return outcome;
}

const KINDS = { once, each: eachItem, bracket, rank, tally, start, graph: endGraph };
