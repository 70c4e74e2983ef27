// Asks for an API key.
import { apiKey } from "../api.js";
import { field, form, submit } from "../parts/forms.js";
import { h } from "../views/dom.js";

export function keyPage(wasRefused, onKey) {
  const input = h("input", { type: "password", required: true, autocomplete: "current-password", "data-focus": true });
  function signIn() {
    const key = input.value.trim();
    if (!/^[!-~]+$/.test(key)) throw new Error("That is not a key. Paste only the word that begins with zsl_.");
    apiKey.set(key);
    onKey();
  }
  return h(
    "section.card.narrow",
    h("h1", "Sign in"),
    form(
      signIn,
      wasRefused && h("p.note.bad", { role: "alert" }, "That key is unknown or revoked."),
      field("API key", input, [
        "This server asks for one. Its owner makes keys with ",
        h("code", "zsl-server keys create"),
        ".",
      ]),
      submit("Sign in"),
    ),
  );
}
