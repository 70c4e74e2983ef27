// A list that the server pages. Only one page is ever held.
import { h } from "../views/dom.js";
import { later } from "./states.js";

/** `load(pageToken, say)` resolves to a reply with `nextPageToken`, and `show(reply)` draws it. */
export function pagesOf(load, show) {
  const tokens = [""];
  let turnedBy = null;

  function turner(label, isPossible, turn) {
    function onclick() {
      if (!isPossible) return;
      turn();
      turnedBy = label;
      list.reload();
    }
    const element = h("button", { type: "button", "aria-disabled": String(!isPossible), onclick }, label);
    if (turnedBy === label) requestAnimationFrame(() => element.focus()); // the button that had it is gone
    return element;
  }

  const list = later(async (say) => {
    const reply = await load(tokens.at(-1), say);
    const pager = h(
      "div.pager",
      h("span", `Page ${tokens.length}`),
      turner("Previous", tokens.length > 1, () => tokens.pop()),
      turner("Next", reply.nextPageToken, () => tokens.push(reply.nextPageToken)),
    );
    return [show(reply), (tokens.length > 1 || reply.nextPageToken) && pager];
  });
  return list;
}
