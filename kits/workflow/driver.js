// Gives the scheduler's dispatches to the Workflow tool's agents.

const TEXT = { type: "string" };
const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

function inputsFrom(plan, given) {
  if (typeof given === "string") {
    // A slash command passes what the user typed: a JSON object, or the value of the first input.
    const typed = given.trim();
    const first = plan.inputs.find((each) => each.required) ?? plan.inputs[0];
    given = typed.startsWith("{") ? JSON.parse(typed) : typed && first ? { [first.name]: typed } : {};
  }
  const values = new Map(Object.entries(given ?? {}));
  const unknown = [...values.keys()].find((name) => !plan.inputs.some((each) => each.name === name));
  if (unknown !== undefined) throw new Error(`the graph has no input '${unknown}'`);
  const inputs = new Map();
  for (const { name, type, required, default: otherwise } of plan.inputs) {
    const value = values.get(name) ?? otherwise ?? null;
    if (value !== null) inputs.set(name, type === "array" ? [value].flat().map(asText) : asText(value));
    if (required && !inputs.get(name)?.length) throw new Error(`the graph needs the input ${name}`);
  }
  return inputs;
}

function replySchema(dispatch) {
  const properties = {
    status: { type: "string", enum: ["ok", "fail"], description: "fail if you could not do the task" },
    output: { ...TEXT, description: "Your whole reply. Later steps get nothing else." },
  };
  const required = ["status", "output"];
  if (dispatch.results?.length) properties.result = { ...TEXT, enum: dispatch.results };
  if (dispatch.needs_result || dispatch.gives_verdict) required.push("result");
  if (dispatch.items) {
    const fields = ["id", "title", "body", ...(dispatch.item_fields ?? [])].map((field) => [field, TEXT]);
    properties.items = { type: "array", items: { type: "object", properties: Object.fromEntries(fields) } };
  }
  if (dispatch.items === "required") required.push("items");
  return { type: "object", properties, required };
}

const STEP_SCHEMA = {
  type: "object",
  properties: {
    ...replySchema({ items: "optional" }).properties,
    result: TEXT,
    retry: { type: "boolean" },
  },
  required: ["status", "output"],
};

// The tool gives null after an API error, and throws on an unknown agent or an unanswered schema.
async function call(prompt, options) {
  let reply;
  try {
    reply = await agent(prompt, options);
  } catch (error) {
    return failure(String(error?.message ?? error));
  }
  if (reply?.status !== "ok" && reply?.status !== "fail") return failure("The agent gave no result.");
  const outcome = { status: reply.status, output: asText(reply.output ?? ""), retry: reply.retry === true };
  if (reply.result) outcome.result = asText(reply.result);
  if (Array.isArray(reply.items)) outcome.items = reply.items.map(asItem);
  return outcome;
}

function asItem(given) {
  if (typeof given !== "object" || given === null || Array.isArray(given)) return { body: asText(given) };
  const fields = Object.entries(given).filter(([, value]) => value !== null);
  return Object.fromEntries(fields.map(([field, value]) => [field, asText(value)]));
}

// JSON that is safe between single quotes. The tool indents each line of a prompt, so a heredoc would not end.
const oneLine = (value) =>
  JSON.stringify(value).replace(/['\u2028\u2029]/g, (odd) => `\\u${odd.charCodeAt(0).toString(16).padStart(4, "0")}`);

// A script can run no command, so an agent hands the step to gk and repeats the outcome.
function viaGk(run, dispatch, label) {
  const prompt = dispatch.kind === "record" ? dispatch.prompt : "";
  const step = { ...dispatch, prompt, options: undefined };
  const request = { dispatch: step, inputs: Object.fromEntries(run.inputs), timeout: run.plan.limits.timeout };
  const text =
    "Run this shell command once, exactly as it is, in the project's root and with the longest timeout. " +
    "It prints one JSON object: give that as your result, unchanged, whatever it says. " +
    "If it prints none, your status is fail and your output is what it printed. Do nothing else.\n\n" +
    `gk run perform <<< '${oneLine(request)}'`;
  return call(text, { ...run.plan.helper, label, schema: STEP_SCHEMA });
}

async function perform(run, dispatch) {
  if (dispatch.kind !== "agent") return viaGk(run, dispatch, dispatch.id);
  const recall = dispatch.recall ? `\n\nFirst run \`gk memory recall WORDS --limit ${dispatch.recall.limit}\`.` : "";
  const options = { ...dispatch.options, label: dispatch.id, schema: replySchema(dispatch) };
  const outcome = await call(dispatch.prompt + recall, options);
  if (outcome.status === "fail" || !(dispatch.check?.length || dispatch.proofs)) return outcome;
  const checked = await viaGk(run, dispatch, `${dispatch.id} checks`);
  return checked.status === "ok" ? outcome : checked;
}

async function runWorkflow(plan, given) {
  const run = new Scheduler(plan, inputsFrom(plan, given));
  const spent = () => (plan.limits.budget_tokens ? budget.spent() : 0);
  const spentBefore = spent();
  const atWork = new Map();
  let steps;
  while ((steps = run.steps(spent() - spentBefore)).status === "running") {
    for (const dispatch of steps.ready) {
      run.started.add(dispatch.id);
      atWork.set(dispatch.id, perform(run, dispatch).then((outcome) => [dispatch.id, outcome]));
    }
    const [id, outcome] = await Promise.race(atWork.values());
    atWork.delete(id);
    run.answer(id, outcome);
  }
  await Promise.all(atWork.values()); // no agent may go on changing files after the workflow has ended
  const nodes = plan.nodes.map(({ id }) => {
    const { status, outcome } = run.of(id);
    const { result, output, items } = run.is(id, "ok", "fail") ? outcome : {};
    const isLast = !run.of(id).followers.some((name) => run.is(name, "ok") && run.nodes.get(name).kind !== "start");
    return { id, status, result, ...(isLast && { output, items }) };
  });
  return { status: steps.status, reason: steps.reason, nodes };
}
