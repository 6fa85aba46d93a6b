// Buttons that change something. They ask first, and show a refusal where it was asked for.

import { isOutage, session } from "./api.js";
import { h, patch } from "./dom.js";
import * as format from "./format.js";
import { notice } from "./parts.js";

const TOAST_MS = 6000;
const UNKNOWN = "Whether it took effect is unknown. The log will show its outcome when that comes.";
let toastTimer;

/** Kafka has the command, and no service has said what became of it. */
export class Unanswered extends Error {}

export function redraw() {
  dispatchEvent(new Event("refresh"));
}

export function toast(words) {
  const place = document.querySelector("#toast");
  patch(place, words && h("p", words));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => patch(place, []), TOAST_MS);
}

/** `crypto.randomUUID` is missing where a gateway is reached over plain HTTP. */
export function newId(prefix) {
  return `${prefix}-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;
}

/** A button that opens the dialog that `ask` gives. See `confirm`. */
export function action(label, { role = "operator", tone = "red", isMain = false }, ask) {
  const isAllowed = session.may(role);
  const attributes = { type: "button", disabled: !isAllowed, onclick: () => confirm(label, tone, ask()) };
  const button = h(`button.${tone}${isMain ? ".primary" : ""}`, attributes, label);
  return isAllowed ? button : h("span.barred", button, h("small", `needs the role ${role}`));
}

export function field(label, name, attributes = {}) {
  return h("label", label, h("input", { name, autocomplete: "off", ...attributes }));
}

/**
 * A dialog with a `title`, `words` and perhaps `fields`. `act` takes the fields' values and a
 * function to tell of its progress, and returns what to say once it is done. If there is a `prepare`,
 * it gives more words, which come before the operator can agree.
 */
export async function confirm(label, tone, { title, words, fields, prepare, act }) {
  const [prepared, progress] = [h("div.stack"), h("div", { role: "alert" })];
  const go = h(`button.primary.${tone}`, { disabled: Boolean(prepare) }, label);
  const back = h("button", { type: "button", onclick: () => dialog.close() }, "Go back");
  async function onsubmit(event) {
    event.preventDefault();
    go.disabled = true;
    back.textContent = "Close";
    const tell = (words) => patch(progress, h("p.faint", words, " Closing this does not stop it."));
    tell("Working…");
    try {
      toast(await act(Object.fromEntries(new FormData(event.target)), tell));
      dialog.close();
    } catch (error) {
      // A write that got no answer may have been made all the same.
      const isUnknown = error instanceof Unanswered || (isOutage(error) && error.status !== 429);
      const words = `${format.sentence(error.message)}${isUnknown ? ` ${UNKNOWN}` : ""}`;
      if (!dialog.open) toast(`${label}: ${words}`);
      patch(progress, notice(isUnknown ? "amber" : "red", words));
      back.textContent = "Go back";
      go.disabled = false;
      go.focus();
    }
    redraw();
  }
  const form = h("form.stack", { onsubmit }, h("h2", title), h("div.stack", words, prepare && prepared), fields, progress, h("div.row", back, go));
  const dialog = h("dialog", { "aria-label": title }, form);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  // Enter must not agree by accident, unless something has to be typed first.
  (form.querySelector("[required]") ?? back).focus();
  if (!prepare) return;
  patch(prepared, h("p.faint", "Checking…"));
  try {
    patch(prepared, await prepare());
    go.disabled = false;
  } catch (error) {
    patch(prepared, notice("red", format.sentence(error.message)));
  }
}
