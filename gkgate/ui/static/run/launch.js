// Starting a run of the saved graph.

import { change, read } from "../common/api.js";
import { h } from "../common/dom.js";
import { hostChoice } from "../common/host_choice.js";
import { dialog, formDialog, toast } from "../common/overlays.js";
import { counted, failureNote, labelled, note, some } from "../common/parts.js";
import { go } from "../common/place.js";
import { runs } from "./runs.js";

export const unsavedNote = () =>
  note("warn", "A graph has unsaved changes.", "The run uses the files as they are saved.");

export async function launch(project, file) {
  let form;
  try {
    form = await read("run_form", { file });
  } catch (failure) {
    dialog(`${file} cannot run yet`, failureNote(failure));
    return;
  }
  const host = hostChoice(project.hosts, form.host);
  const inputs = form.inputs.map(inputField);
  const pullRequest = h("input", { type: "checkbox" });
  const fields = [
    form.unsaved && unsavedNote(),
    host.fields,
    inputs.map(({ field }) => field),
    h("label.check", {}, pullRequest, "Push the branch and open a pull request"),
    h("p.help", {}, "The run works on a branch of its own, and leaves your checkout alone."),
  ];
  formDialog(`Run ${file}`, fields, "Start", async () => {
    const values = {
      file,
      ...host.chosen(),
      inputs: inputs.flatMap(({ pairs }) => pairs()),
      pr: pullRequest.checked,
    };
    const { id, left_out } = await change("start", values);
    if (left_out.length) {
      toast(`The run does not see ${counted(left_out.length, "uncommitted file")}`, some(left_out), "warn");
    }
    go("run", { id });
    runs.refresh();
  });
}

function inputField({ name, type, required, default: usual }) {
  const isList = type === "array";
  const isNeeded = required && usual == null;
  const box = h("textarea", { rows: 2, required: isNeeded, placeholder: [usual ?? []].flat().join("\n") });
  const label = [name, h("span.help", {}, isNeeded ? " (required)" : " (optional)")];
  const value = () =>
    isList ? JSON.stringify(box.value.split("\n").filter((line) => line.trim())) : box.value;
  return {
    field: labelled(label, box, isList && "One on each line."),
    pairs: () => (box.value.trim() ? [`${name}=${value()}`] : []),
  };
}
