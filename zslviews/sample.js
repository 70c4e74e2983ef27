// One sample, as a person can judge it.
import { h } from "./dom.js";

/** A sample that came as a vector, or whose content was not kept, has only its id to show. */
export function sampleContent({ id, text, image }) {
  if (image) return h("img.photo", { src: `data:image/jpeg;base64,${image}`, alt: `The photograph ${id}` });
  return text ? h("span.text", { dir: "auto" }, text) : h("span.quiet", "sample ", h("bdi.name", id));
}
