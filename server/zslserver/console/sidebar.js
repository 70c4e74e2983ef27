// The menu: at the side on a wide screen, and on top on a phone.
import { apiKey } from "./api.js";
import { addressOf } from "./open-classifier.js";
import { fill, h, named, svg } from "./views/dom.js";

// Each page's address, title and icon.
const SECTIONS = [
  ["try", "Try", "M4 5h16v11H10l-4 4v-4H4zM8 9h8M8 12h5"],
  ["classes", "Classes", "M4 4h7l9 9-7 7-9-9zM8.5 8.5h.01"],
  ["review", "Review", "M4 13l2.5-8h11l2.5 8v6H4zM4 13h5l1 2.5h4l1-2.5h5"],
  ["samples", "Samples", "M4 5h16v14H4zM4 10h16M4 14.5h16M10 10v9"],
  ["versions", "Training", "M12 4l8 4-8 4-8-4zM4 12l8 4 8-4M4 16l8 4 8-4"],
  ["accuracy", "Accuracy", "M4 4v16h16M8 15l4-5 3 2.5 5-6"],
];

const icon = (path) => svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: path }));

export function drawSidebar({ name, section, isAdmin }) {
  const links = SECTIONS.filter(([page]) => isAdmin || page === "try").map(([page, title, path]) =>
    h("a", { href: addressOf(name, page), "aria-current": page === section && "page" }, icon(path), title),
  );
  const side = fill(
    document.getElementById("side"),
    h("a.brand", { href: "#/" }, h("img", { src: "console/icon.svg", alt: "" }), h("span", "zslengine")),
    name &&
      h("a.switch", { href: "#/", title: "Choose another classifier" }, named(name), icon("M8 9l4-4 4 4M8 15l4 4 4-4")),
    name && h("nav", { "aria-label": "Pages" }, links),
    apiKey.get() && h("button.leave", { type: "button", onclick: signOut }, "Sign out"),
  );
  document.body.classList.toggle("open", Boolean(name));
  side.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
}

function signOut() {
  apiKey.forget();
  location.reload();
}
