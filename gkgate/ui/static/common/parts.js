// Small pieces that several views use.

import { h } from "./dom.js";
import { icon } from "./icons.js";

export const counted = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

export function some(names) {
  const others = names.length - 5;
  return names.slice(0, 5).join(", ") + (others > 0 ? ` and ${others} more` : "");
}

/** While its action is under way the button takes no second click. */
export function button(label, action, { symbol, style = "", title } = {}) {
  async function onclick() {
    if (element.ariaBusy) return;
    const work = action();
    if (!(work instanceof Promise)) return;
    element.ariaBusy = "true";
    await work.finally(() => (element.ariaBusy = null));
  }
  const attributes = { type: "button", title, "aria-label": label, "data-focus": label, onclick };
  const element = h(`button.${style}`, attributes, symbol && icon(symbol), h("span.label", {}, label));
  return element;
}

export const iconButton = (label, symbol, action, shortcut) =>
  button(label, action, {
    symbol,
    style: "quiet.square",
    title: shortcut ? `${label} (${shortcut})` : label,
  });

export const pill = (text, tone = "idle") => h(`span.pill.${tone}`, {}, text);

export const mark = (tone, symbol, title) => h(`span.mark.${tone}`, { title }, symbol && icon(symbol));

export const labelled = (text, control, help) =>
  h("label.field", {}, h("span.name", {}, text), control, help && h("span.help", {}, help));

export const section = (title, ...content) => h("section.part", {}, h("h3", {}, title), content);

export const blank = (title, ...content) => h("div.blank", {}, h("h2", {}, title), content);

export const facts = (pairs) =>
  h(
    "dl.facts",
    {},
    pairs.filter(([, value]) => value).map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );

/** gk's messages put commands and field names between backticks. */
export const withCode = (text) =>
  text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? h("code", {}, part) : part));

export const note = (tone, message, hint) =>
  h(`div.note.${tone}`, {}, h("p", {}, withCode(message)), hint && h("p.hint", {}, withCode(hint)));

export function findingNote(finding, withPlace = true) {
  const element = note(finding.severity === "error" ? "bad" : "warn", finding.message, finding.hint);
  if (withPlace) element.prepend(h("p.where", {}, finding.node ?? `${finding.file}:${finding.line}`));
  return element;
}

export const failureNote = (failure) => [
  note("bad", failure.message, failure.hint),
  (failure.details?.findings ?? []).slice(0, 8).map((finding) => findingNote(finding)),
];

const DIFF_STYLES = { "+": "added", "-": "removed", "@": "hunk" };

export const diff = (lines) =>
  h(
    "pre.diff",
    { tabindex: 0 },
    lines.map((line) => h(`span.${DIFF_STYLES[line[0]] ?? ""}`, {}, `${line}\n`)),
  );

/** A program's output. */
export const output = (text) => h("pre.output", { tabindex: 0 }, withoutColours(text));

export const withoutColours = (text) => text.replace(/\x1b\[[0-9;?]*[A-Za-z]/g, "");

/** The way into nested graphs. `addressAt(depth)` leads back out. */
export const trail = (names, addressAt) =>
  names.length > 1 &&
  h(
    "nav.float.trail",
    { "aria-label": "Nested graphs" },
    names.map((name, depth) =>
      depth < names.length - 1 ? [h("a", { href: addressAt(depth) }, name), icon("next")] : h("b", {}, name),
    ),
  );
