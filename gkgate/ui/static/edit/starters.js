// Beginning a graph: empty, from a topology, from a template or from a sentence.

import { read } from "../common/api.js";
import { h } from "../common/dom.js";
import { dialog, formDialog } from "../common/overlays.js";
import { labelled, section } from "../common/parts.js";

export async function chooseStarter(editor, proposals) {
  const { session, canvas } = editor;
  const { topologies, templates } = await read("starters");

  async function start(name, values) {
    canvas.viewport.isSteered = false;
    await session.call(name, () => values);
    editor.select({});
  }
  function tile({ name, description }, action) {
    const onclick = () => {
      picker.close();
      action(name);
    };
    return h("button.tile", { type: "button", onclick }, h("b", {}, name), h("span.help", {}, description));
  }
  function fillIn({ name, parameters }) {
    const boxes = Object.entries(parameters).map(([key, { description, required, default: usual }]) => {
      const box = h("input", {
        required,
        placeholder: typeof usual === "object" ? JSON.stringify(usual) : usual,
      });
      return { key, box, field: labelled(key, box, description) };
    });
    const values = () => boxes.filter(({ box }) => box.value).map(({ key, box }) => `${key}=${box.value}`);
    formDialog(
      name,
      boxes.map(({ field }) => field),
      "Use this template",
      () => start("start_template", { name, values: values() }),
    );
  }

  const picker = dialog(
    "Start from",
    [
      !session.view.empty &&
        h("p.help", {}, `This replaces ${session.file}, except for its criteria. Undo brings it back.`),
      h(
        "div.tiles.leading",
        {},
        tile({ name: "An empty canvas", description: "Add and connect the nodes yourself" }, () =>
          start("start_blank", {}),
        ),
        tile({ name: "A sentence", description: "Describe the work, and an agent drafts the graph" }, () =>
          proposals.draft(),
        ),
      ),
      section(
        "A topology",
        h(
          "div.tiles",
          {},
          topologies.map((each) => tile(each, (name) => start("start_topology", { name }))),
        ),
      ),
      section(
        "A template",
        h(
          "div.tiles",
          {},
          templates.map((each) => tile(each, () => fillIn(each))),
        ),
      ),
    ],
    { wide: true },
  );
}
