// Nodes that close a loop group or another graph.

const AGAIN = "again";

function failedMembers({ run, node }) {
  const members = node.depend_on.filter((name) => run.nodes.get(name).within === node.id);
  return members.filter((name) => run.is(name, "fail") && !run.of(name).routedTo);
}

const failuresOf = (job) => failedMembers(job).map((name) => described(name, job.run.of(name).outcome));

function membersFailure(job) {
  const final = failedMembers(job).some((name) => job.run.of(name).outcome.final);
  return failure(digest(failuresOf(job)), final);
}

function lastOutcome({ run, node }) {
  const isMember = (name) => !["start", "loop"].includes(run.nodes.get(name).kind);
  const ran = node.depend_on.filter((name) => run.is(name, "ok") && isMember(name));
  const states = ran.map((name) => run.of(name)).sort((a, b) => a.finished - b.finished);
  return states.at(-1)?.outcome ?? success("");
}

function* endGraph(job) {
  return failedMembers(job).length ? membersFailure(job) : lastOutcome(job);
}

function* endRound(job) {
  const { run, node, state } = job;
  const reasons = failuresOf(job);
  const isSpoilt = reasons.length > 0;
  if (isSpoilt && (node.threshold || membersFailure(job).final)) return membersFailure(job);
  if (node.threshold) return untilDry(job);
  const number = state.round + 1;
  if (node.gate) {
    const before = run.of(node.sources[0]).outcome;
    const seen = yield dispatchOf(node.gate, [], { since: before.result ?? "" });
    before.result = seen.result ?? "";
    if (seen.status === "fail") reasons.push(["The evidence", seen.output]);
    else if (!isSpoilt) return stopped(job, "gate");
  }
  if (node.task && !isSpoilt) {
    const verdict = yield* job.ask(node.task, job.context());
    if (verdict.status === "ok" && verdict.result === "met") return stopped(job, "judged");
    reasons.push(["The judge", verdict.output]);
  }
  state.round = number;
  if (number >= node.rounds) return failure(`The loop is exhausted after round ${number}.\n\n${digest(reasons)}`);
  reasons.push(...without(job.handedOver(), reasons));
  return again(`Round ${number} did not end the loop.\n\n${digest(reasons)}`);
}

const again = (output) => ({ ...success(output), result: AGAIN });

function stopped(job, reason) {
  job.state.round += 1;
  const output = `The loop ended in round ${job.state.round}.\n\n${lastOutcome(job).output}`;
  return { ...success(output), result: reason };
}

function untilDry(job) {
  const { run, node, state } = job;
  state.dryRounds = run.of(node.sources[0]).items.length ? 0 : state.dryRounds + 1;
  if (state.dryRounds >= node.threshold) return stopped(job, "dry");
  if (state.round + 1 >= node.rounds) return stopped(job, "max_iterations");
  state.round += 1;
  const done = itemList([...state.seen.keys()].map((body) => ({ body })));
  return again(`Find only what is new. Done so far:\n\n${done}`);
}
