// The verdict's keys, each with what it rests on.

import { urlOf } from "../common/api.js";
import { h } from "../common/dom.js";
import { icon } from "../common/icons.js";
import { counted, diff, facts, mark, output, pill, section, withCode } from "../common/parts.js";

const LOOKS = {
  pass: ["good", "check"],
  warn: ["warn", "alert"],
  block: ["bad", "cross"],
  skip: ["idle", "minus"],
};

/** `opened` holds the user's own folding, by label; otherwise the keys that block are open. */
export function keyCard(key, subject, opened) {
  const [tone, symbol] = LOOKS[key.level];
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
        key.facts && h("span.help", {}, key.facts),
        key.explanation.map((line) => h("span.help", {}, withCode(line))),
      ),
      pill(key.status, tone),
      icon("next"),
    ),
    h("div.stack.roomy", {}, details(key, subject)),
  );
  return card;
}

function details(key, subject) {
  const unlisted = key.changed_count - key.changed.length;
  return [
    key.tests?.failed > 0 && failedTests(key.tests),
    key.retired.map(retiredTests),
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
    key.fix && key.state !== "retired" && section("To mend it", output(key.fix)),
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
    key.text.trim() && section(key.provenance.command ? "Output" : "Artifact", output(key.text)),
    Object.keys(key.provenance).length > 0 &&
      facts(Object.entries(key.provenance).map(([name, value]) => [name, h("code", {}, value)])),
  ];
}

const testList = (tests) =>
  h(
    "ul.files.tests",
    {},
    tests.map(({ id, message }) => h("li.what", {}, h("code", {}, id), h("span.help.prose", {}, message))),
  );

const failedTests = ({ failed, failures }) =>
  section(
    `${counted(failed, "test")} failed`,
    testList(failures),
    failed > failures.length && h("p.help", {}, `and ${failed - failures.length} more`),
  );

const retiredTests = ({ cause, count, groups }) =>
  section(
    `Retired: ${cause} (${count})`,
    groups.map((group) => [testList(group.tests), group.diff.length > 0 && diff(group.diff)]),
  );
