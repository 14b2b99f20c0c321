// Nodes that work through the items or results of others.

const survived = (vote) => vote?.status === "ok" && vote.result === "survived";

function itemsOf({ run, node }) {
  return node.sources.flatMap((name) => {
    const { status, outcome } = run.of(name);
    const whole = node.unsplit === "item" ? [{ title: name, body: outcome.output }] : [];
    return status === "ok" ? (outcome.items ?? whole).slice(0, run.plan.limits.max_findings) : [];
  });
}

function* eachItem(job) {
  const { run, node, state } = job;
  let items = itemsOf(job);
  if (!items.length && node.unsplit === "once") return yield* job.work(job.context());
  const seen = node.remembers && run.of(node.within).seen;
  if (seen) {
    const distinct = new Map(items.map((item) => [itemText(item), item]));
    items = [...distinct].filter(([text]) => !seen.has(text)).map(([, item]) => item);
  }
  for (const hook of items.length ? node.fan_out_hooks : []) yield dispatchOf(hook);
  const context = job.context(node.sources);
  if (node.unsplit !== "item") {
    const [source] = node.sources;
    context.push([`What ${source} said of all items`, clip(run.of(source).outcome.output, 6000)]);
  }
  state.items = items;
  state.parts = yield items.map((item) => job.work([...context, ["Your item", brief(node.template, item)]]));
  let parts = items.map((item, place) => described(itemTitle(item, place + 1), state.parts[place]));
  const failed = parts.filter((_, place) => state.parts[place].status === "fail");
  if (failed.length) {
    const final = state.parts.some((part) => part.final);
    return failure(`${failed.length} of ${parts.length} items failed.\n\n${digest(failed)}`, final);
  }
  if (seen) {
    items.forEach((item, place) => seen.set(itemText(item), parts[place]));
    parts = [...seen.values()];
  }
  return gathered(job, success(listing(parts) || "There were no items."));
}

function gathered({ node, state: { parts } }, outcome) {
  if (parts.some((part) => part.items)) outcome.items = parts.flatMap((part) => part.items ?? []);
  const first =
    parts.find((part) => isRejection(node, part.result)) ??
    parts.find((part) => routeFor(node, part)?.back) ??
    parts.find((part) => routeFor(node, part));
  if (first?.result) outcome.result = first.result;
  return outcome;
}

function brief(template, item) {
  if (template === undefined) return itemText(item);
  const fields = { body: itemText(item), ...item };
  return template.replace(/\{brief\.([A-Za-z0-9_]+)\}/g, (_, field) => fieldOf(fields, field));
}

function* tally({ run, node }) {
  const voters = node.sources.filter((name) => run.is(name, "ok")).map((name) => run.of(name));
  const [kept, rejected] = [[], []];
  for (const [place, item] of (voters[0]?.items ?? []).entries()) {
    const votes = voters.filter((voter) => survived(voter.parts[place])).length;
    (votes >= node.threshold ? kept : rejected).push(item);
  }
  const counts = `${kept.length} kept, ${rejected.length} rejected`;
  const summary = `${counts}.\n\nRejected:\n\n${itemList(rejected)}\n\nOnly the items below were kept.`;
  return { ...success(summary), items: kept };
}

function* rank(job) {
  const { node } = job;
  const distinct = new Map();
  for (const item of itemsOf(job)) {
    const values = node.dedup_keys.map((field) => fieldOf(item, field));
    const identity = values.some(Boolean) ? values.join("\n") : itemText(item);
    if (!distinct.has(identity)) distinct.set(identity, item);
  }
  if (!distinct.size) return { ...success("There were no candidates."), items: [] };
  const numbered = new Map([...distinct.values()].map((item, place) => [`${place + 1}`, item]));
  const share = Math.max(500, Math.floor((2 * HANDOVER) / numbered.size));
  const shown = listing([...numbered].map(([number, item]) => [number, clip(itemText(item), share)]));
  const outcome = yield* job.work([...job.context(node.sources), ["Candidates", shown]]);
  if (outcome.status === "fail") return outcome;
  const ranked = new Set(outcome.items.map((item) => item.id).filter((number) => numbered.has(number)));
  if (outcome.items.length && !ranked.size) return failure("The ranking gives no candidate's number as an id.");
  const kept = [...ranked].map((number) => numbered.get(number)).slice(0, node.keep);
  return { ...outcome, output: `${outcome.output}\n\n${kept.length} of ${numbered.size} kept.`, items: kept };
}

function* bracket(job) {
  const { run, node } = job;
  let field = node.sources.filter((name) => run.is(name, "ok"));
  const attempts = new Map(field.map((name) => [name, run.of(name).outcome.output]));
  const context = job.context(node.sources);
  const matches = [];
  while (field.length > 1) {
    const pairs = field.flatMap((b, place) => (place % 2 ? [[field[place - 1], b]] : []));
    const verdicts = yield pairs.map((pair) => {
      const shown = digest(pair.map((name, side) => ["AB"[side], attempts.get(name)]));
      return job.work([...context, ["Attempts", shown]]);
    });
    const winners = [];
    for (const [place, [a, b]] of pairs.entries()) {
      if (verdicts[place].status === "fail") return verdicts[place];
      winners.push(verdicts[place].result === "B" ? b : a);
      matches.push([`${a} (A) against ${b} (B): ${winners.at(-1)} wins`, verdicts[place].output]);
    }
    field = [...winners, ...field.slice(2 * pairs.length)];
  }
  if (!field.length) return failure("No candidate ran.");
  const champion = [`Champion: ${field[0]}`, attempts.get(field[0])];
  return { ...success(listing([champion, ...matches])), result: field[0] };
}
