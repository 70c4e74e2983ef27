// Chooses one class among thousands, by typing a part of its name.
import { fill, h, named } from "../views/dom.js";
import { count } from "../views/format.js";
import { searchable } from "../views/table.js";
import { dialog } from "./forms.js";

const MOST_SHOWN = 8;

/** Resolves to the name, or to null if the user chose none. */
export function chooseClass(title, names) {
  const keys = names.map(searchable);
  const list = h("ul.options", { id: "options", role: "listbox", "aria-label": "Classes" });
  const more = h("p.quiet", { role: "status" });
  const input = h("input", {
    placeholder: "Type a part of its name",
    "aria-label": "Class",
    autocomplete: "off",
    role: "combobox",
    "aria-controls": "options",
    "aria-expanded": "true",
    oninput: search,
    onkeydown,
  });
  const cancel = h("button", { type: "button", onclick: () => element.close() }, "Cancel");
  const element = dialog(title, input, list, h("div.tools.spread", more, cancel));
  let shown = [];
  let at = 0;

  function search() {
    const words = searchable(input.value.trim());
    const rank = (key) => (key === words ? 0 : key.startsWith(words) ? 1 : key.includes(words) ? 2 : 3);
    const ranks = keys.map(rank);
    const found = [0, 1, 2].flatMap((wanted) => names.filter((_, place) => ranks[place] === wanted));
    shown = found.slice(0, MOST_SHOWN);
    fill(
      list,
      shown.map((name, place) =>
        h("li", { id: `option-${place}`, role: "option", onclick: () => element.close(name) }, named(name)),
      ),
    );
    fill(
      more,
      found.length > MOST_SHOWN && `and ${count(found.length - MOST_SHOWN)} more`,
      !found.length && "No class matches.",
    );
    point(0);
  }

  function point(place) {
    at = (place + shown.length) % shown.length;
    [...list.children].forEach((option, other) => (option.ariaSelected = other === at));
    input.setAttribute("aria-activedescendant", shown.length ? `option-${at}` : "");
  }

  function onkeydown(event) {
    if (event.isComposing) return;
    if (event.key === "ArrowDown") point(at + 1);
    else if (event.key === "ArrowUp") point(at - 1);
    else if (event.key === "Enter" && shown.length) element.close(shown[at]);
    else return;
    event.preventDefault();
  }

  search();
  return new Promise((resolve) => element.addEventListener("close", () => resolve(element.returnValue || null)));
}
