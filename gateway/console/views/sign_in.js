// Signing in and out, and the header's corner that says who is signed in.

import { confirm, field, toast } from "../lib/actions.js";
import { session } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { card, heading, notice } from "../lib/parts.js";
import { discardDraft, hasDraft } from "./settings_editor.js";

// What an HTTP header can carry.
const KEY_PATTERN = "[ -~]+";

/** `#key=SECRET` signs in. No server is sent a fragment, and it leaves the tab's history at once. */
export function takeKeyFromAddress() {
  if (!location.hash.startsWith("#key=")) return;
  const key = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("key");
  if (new RegExp(`^${KEY_PATTERN}$`).test(key)) session.signIn(key);
  history.replaceState(null, "", "#/");
}

export function signInPage(wasRefused, reopen) {
  function onsubmit(event) {
    event.preventDefault();
    session.signIn(new FormData(event.target).get("key").trim());
    reopen();
  }
  const form = h(
    "form.stack.short",
    { onsubmit },
    h("p", "This gateway needs a key. It is kept in this tab only."),
    wasRefused && notice("red", "That key is not known. Ask whoever runs the gateway for yours."),
    field("Key", "key", { type: "password", required: true, pattern: KEY_PATTERN }),
    h("div.row", h("button.primary", "Sign in")),
    h("p.faint", "A gateway that was given no key has made one. Its log has an address that signs in."),
  );
  return [heading({ name: "Sign in" }), card("Your key", form)];
}

export function sessionCorner(trouble, reopen) {
  const { key, role } = session.health ?? {};
  function signOut() {
    discardDraft();
    toast(null);
    session.signOut();
    reopen();
  }
  const question = { title: "Sign out?", words: "Your edit of the settings has not been applied, and will be discarded.", act: signOut };
  const onclick = () => (hasDraft() ? confirm("Sign out", "red", question) : signOut());
  return [
    (trouble || role) && h(`span.light.faint.${trouble?.tone ?? "green"}`, trouble?.label ?? "Live"),
    key && [h("small", h("bdi", key), ` (${role})`), h("button", { type: "button", onclick }, "Sign out")],
  ];
}
