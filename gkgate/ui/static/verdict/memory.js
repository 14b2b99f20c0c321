// Searching the project's memory.

import { read } from "../common/api.js";
import { fill, h } from "../common/dom.js";
import { icon } from "../common/icons.js";
import { failureNote, pill } from "../common/parts.js";

/** A search counts as a use of the notes that it finds, so it waits for Enter. */
export function memorySearch() {
  const query = h("input", {
    type: "search",
    "aria-label": "Search memory",
    placeholder: "Ask, then press Enter",
    required: true,
  });
  const found = h(
    "div.stack",
    { "aria-live": "polite" },
    h("p.help", {}, "Decisions, lessons and evidence from earlier runs."),
  );
  async function onsubmit(event) {
    event.preventDefault();
    const show = (hits) => (hits.length ? hits.map(hitCard) : h("p.help", {}, "No note fits."));
    fill(found, await read("memory", { query: query.value }).then(show, failureNote));
  }
  return h(
    "aside.memory.stack",
    {},
    h("h3", {}, "Memory"),
    h("form.search", { role: "search", onsubmit }, icon("search"), query),
    found,
  );
}

const hitCard = ({ id, text, truncated, tags, stale, changed_paths }) =>
  h(
    "article.hit.stack",
    {},
    h("p.prose", {}, text + (truncated ? "…" : "")),
    (stale || tags.length > 0) &&
      h(
        "div.row",
        {},
        stale && pill(`stale: ${changed_paths.join(", ")}`, "warn"),
        tags.map((tag) => pill(tag)),
      ),
    h("span.help.code.clipped", {}, id),
  );
