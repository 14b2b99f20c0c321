// Outcomes, and how they are put into prompts. Up to the driver, each file mirrors its namesake in
// gkgate/run/schedule/, and tests hold the two to the same dispatches.

const HANDOVER = 24000;
const SMALLEST_SHARE = 200;
const [COMPLETED, FAILED, DEFAULT, APPROVAL] = ["completed", "failed", "default", "ask-for-approval"];
const REJECTING =
  /^(reject(ed|ion)?|denied|veto(ed)?|nack|no.?go|not.?approved|changes.?requested|request.?changes|needs.?(work|changes|fix(es)?))$/i;

const success = (output) => ({ status: "ok", output });
const failure = (output, final = false) => ({ status: "fail", output, final });
const characters = (text) => Array.from(text); // as Python counts them
const fieldOf = (item, field) => (Object.hasOwn(item, field) ? item[field] : "");

function asMeant(task, outcome) {
  const [said, known] = [outcome.result ?? "", [...(task.results ?? []), FAILED, APPROVAL]];
  const meant = known.includes(said) ? said : known.find((each) => each.toLowerCase() === said.toLowerCase());
  if (meant === FAILED) return { ...outcome, status: "fail" };
  return meant ? { ...outcome, result: meant } : outcome;
}

function complaint(task, outcome) {
  if (outcome.status === "fail" || outcome.result === APPROVAL) return "";
  if (task.needs_result && !task.results.includes(outcome.result)) {
    return `The result must be one of: ${task.results.join(", ")}.`;
  }
  return task.items === "required" && !outcome.items ? "The items are missing." : "";
}

function clip(text, limit) {
  const all = characters(text);
  if (all.length <= limit) return text;
  const half = Math.floor(limit / 2);
  const gap = `\n[... ${all.length - 2 * half} characters left out ...]\n`;
  return all.slice(0, half).join("") + gap + all.slice(-half).join("");
}

const listing = (parts) => parts.map(([title, text]) => `### ${title}\n\n${text}`).join("\n\n");

function digest(parts) {
  const shown = parts.slice(0, HANDOVER / SMALLEST_SHARE);
  const sizes = shown.map(([, text]) => characters(text).length).sort((a, b) => a - b);
  let [room, share] = [HANDOVER, HANDOVER];
  for (const [done, size] of sizes.entries()) {
    share = Math.floor(room / (shown.length - done));
    if (size > share) break;
    room -= size;
  }
  const rest = parts.length > shown.length ? [[`${parts.length - shown.length} more`, "Left out."]] : [];
  return listing([...shown.map(([title, text]) => [title, clip(text, share)]), ...rest]);
}

function itemText(item) {
  const others = Object.keys(item).filter((field) => !["id", "title", "body"].includes(field));
  const lines = [item.title, item.body, ...others.sort().map((field) => `${field}: ${item[field]}`)];
  return lines.filter(Boolean).join("\n");
}

const itemTitle = (item, number) => clip(item.title || item.id || `item ${number}`, 200);
const itemList = (items) => digest(items.map((item, place) => [`${place + 1}`, itemText(item)])) || "None.";

function described(name, outcome) {
  const label = outcome.status === "fail" && !outcome.rejects ? "failed" : outcome.result;
  const items = outcome.items?.length ? `\n\nItems:\n\n${itemList(outcome.items)}` : "";
  return [label ? `${name} (${label})` : name, outcome.output + items];
}

function wholeReply(outcome) {
  const items = outcome.items?.map((item, place) => [`${place + 1}`, itemText(item)]);
  const parts = [outcome.output, items && `Items:\n\n${listing(items) || "None."}`, outcome.result && `Result: ${outcome.result}`];
  return parts.filter(Boolean).join("\n\n");
}

const without = (sections, others) =>
  sections.filter(([title, text]) => !others.some((other) => other[0] === title && other[1] === text));
