// Continuing a run, with what the user has corrected.

import { change, read } from "../common/api.js";
import { h } from "../common/dom.js";
import { hostChoice } from "../common/host_choice.js";
import { formDialog } from "../common/overlays.js";
import { labelled, note, some, withCode } from "../common/parts.js";
import { go } from "../common/place.js";
import { unsavedNote } from "./launch.js";
import { runs } from "./runs.js";

export async function offerToContinue(project, id) {
  const form = await read("resume_form", { id });
  const host = hostChoice(project.hosts, form.host, form.command);
  const message = h("textarea", { rows: 3 });
  const takeGraph = h("input", { type: "checkbox" });
  const takenIn = [
    form.is_stuck && form.base_branch && `new commits on \`${form.base_branch}\``,
    form.takes_graph && form.changed_graph.length > 0 && `your changes to ${some(form.changed_graph)}`,
    `edits in its worktree, \`${form.folder}\``,
  ];
  const fields = [
    form.unsaved && unsavedNote(),
    form.is_stuck &&
      form.uncommitted.length > 0 &&
      note("warn", `Not committed: ${some(form.uncommitted)}`, "The run sees that only once you commit it."),
    labelled("Message", message, "Optional. The agents that work next are told this."),
    host.fields,
    !form.takes_graph &&
      form.changed_graph.length > 0 &&
      h("label.check", {}, takeGraph, `Take in your changes to ${some(form.changed_graph)}`),
    h("p.help", {}, withCode(`The run takes in ${takenIn.filter(Boolean).join("; ")}.`)),
  ];
  formDialog("Continue the run", fields, "Continue", async () => {
    await change("resume", { id, ...host.chosen(), message: message.value, take_graph: takeGraph.checked });
    go("run", { id });
    runs.refresh();
  });
}
