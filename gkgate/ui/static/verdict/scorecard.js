// The verdict's keys, each with what it rests on.

import { urlOf } from "../common/api.js";
import { h } from "../common/dom.js";
import { icon } from "../common/icons.js";
import { counted, facts, mark, output, pill, section } from "../common/parts.js";

function lookOf({ blocks, state, freshness }) {
  if (blocks) return ["bad", "cross"];
  if (state === "skipped") return ["idle", "minus"];
  return state === "ok" && freshness === "fresh" ? ["good", "check"] : ["warn", "alert"];
}

/** `opened` holds the user's own folding, by label; otherwise the keys that block are open. */
export function keyCard(key, subject, opened) {
  const [tone, symbol] = lookOf(key);
  const onclick = () => opened.set(key.label, !card.open);
  const card = h(
    "details.key",
    { open: opened.get(key.label) ?? key.blocks },
    h(
      "summary",
      { "data-focus": key.label, onclick },
      mark(tone, symbol),
      h(
        "div.what",
        {},
        h("b", {}, key.label),
        h("span.help", {}, key.explanation.join("; ") || key.criterion.split("\n")[0]),
      ),
      key.trust && pill(key.trust),
      pill(key.state === "ok" ? key.freshness : key.state, tone),
      icon("next"),
    ),
    h("div.stack.roomy", {}, details(key, subject)),
  );
  return card;
}

function details(key, subject) {
  const unlisted = key.changed_count - key.changed.length;
  return [
    key.changed.length > 0 &&
      section(
        `${counted(key.changed_count, "file")} changed since`,
        h(
          "ul.files",
          {},
          key.changed.map((path) => h("li", {}, h("code", {}, path))),
          unlisted > 0 && h("li.help", {}, `and ${unlisted} more`),
        ),
      ),
    key.fix && section("To mend it", output(key.fix)),
    key.criterion && section("Criterion", h("p.prose", {}, key.criterion)),
    key.image &&
      section(
        "Artifact",
        h("img.artifact", {
          src: urlOf("image", { ...subject, sha256: key.image }),
          alt: `The evidence for ${key.key}`,
          loading: "lazy",
        }),
      ),
    key.text.trim() && section(key.facts.command ? "Output" : "Artifact", output(key.text)),
    Object.keys(key.facts).length > 0 &&
      facts(Object.entries(key.facts).map(([name, value]) => [name, h("code", {}, value)])),
  ];
}
