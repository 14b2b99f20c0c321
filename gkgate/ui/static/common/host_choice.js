// Which agent host does the work.

import { h } from "./dom.js";
import { labelled } from "./parts.js";

let last = { host: "", command: "" };

/** `preferred` is the graph's or the run's own host. Without one, nothing is chosen on the user's behalf. */
export function hostChoice(hosts, preferred = "", preferredCommand = "") {
  const command = h("input.code", {
    value: preferredCommand || last.command,
    placeholder: "./my-agent.sh",
    spellcheck: "false",
  });
  const commandField = labelled("Command", command, "Any program. It gets each prompt on standard input.");
  const select = h(
    "select",
    { value: preferred || last.host, onchange: showCommand },
    h("option", { value: "" }, "Choose…"),
    hosts.map((host) =>
      h("option", { value: host.id }, host.title + (host.installed ? "" : " (not installed)")),
    ),
    h("option", { value: "command" }, "A command of your own"),
  );
  function showCommand() {
    command.required = select.value === "command";
    commandField.hidden = !command.required;
  }
  showCommand();
  return {
    fields: [labelled("Host", select), commandField],
    chosen: () => (last = { host: select.value, command: command.value }),
  };
}
