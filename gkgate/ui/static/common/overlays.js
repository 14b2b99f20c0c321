// What appears above the page: dialogs and passing messages.

import { fill, h } from "./dom.js";
import { failureNote, iconButton, note } from "./parts.js";

export function toast(message, hint, tone = "idle") {
  const element = note(tone, message, hint);
  element.addEventListener("click", () => element.remove());
  fill(document.getElementById("toasts"), element);
  setTimeout(() => element.remove(), tone === "bad" || hint ? 9000 : 3000);
}

export function dialog(title, content, { buttons = [], wide = false } = {}) {
  const element = h(
    `dialog.${wide ? "wide" : ""}`,
    { "aria-label": title, onclose: () => element.remove() },
    h(
      "header",
      {},
      h("h2", {}, title),
      iconButton("Close", "cross", () => element.close()),
    ),
    h("div.content", { tabindex: -1, autofocus: true }, content),
    buttons.length > 0 && h("footer", {}, buttons),
  );
  document.body.append(element);
  element.showModal();
  return element;
}

/** A form that closes once `submit` has succeeded, and otherwise shows why it has not. */
export function formDialog(title, fields, action, submit) {
  const failures = h("div.stack", { role: "alert" });
  const send = h("button.primary", { type: "submit", form: "asked" }, action);
  async function onsubmit(event) {
    event.preventDefault();
    if (send.ariaBusy) return;
    send.ariaBusy = "true";
    try {
      await submit();
      element.close();
    } catch (failure) {
      fill(failures, failureNote(failure));
    }
    send.ariaBusy = null;
  }
  const form = h("form.stack.roomy", { id: "asked", onsubmit }, fields, failures);
  const element = dialog(title, form, { buttons: [send] });
  form.querySelector("input, textarea, select")?.focus();
}
