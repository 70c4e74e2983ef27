// Calls the server: the RPCs as Connect JSON, and the classify route. Paths are relative, so a proxy may add a prefix.

export const NONE_OF_THESE = "(none of these)"; // the label of a sample that fits no class

const KEY = "zsl-api-key";
const RETRY_MILLISECONDS = [300, 1500];

const QUOTED_OR_FIELD =
  /\B'(?:[^'\\]|\\.)*'|\B"(?:[^"\\]|\\.)*"|(\d )?\b((?:[a-z_]+\[\d+\]|(?:samples|classifier)(?=\.[a-z]))(?:\.[a-z_]+(?:\[\d+\]| row \d+)?)*)/g;

/** The server names a field by its place in the request, which the user never saw. `placeOf` takes an item's index. */
export const reworded = (message, placeOf = () => "") =>
  message.replace(QUOTED_OR_FIELD, (quoted, count, path) => {
    if (!path) return quoted;
    const last = path.split(".").at(-1);
    const field = last.match(/[a-z_]+/)[0].replace(/^(changes|classes)$/, "name");
    const words = (/\d/.test(last) ? field.replace(/s$/, "") : field).replaceAll("_", " ");
    const index = path.match(/\d+/)?.[0];
    return count ? count + words : `the ${words}${index ? placeOf(Number(index)) : ""}`;
  });

export class ApiError extends Error {
  constructor(code, message, placeOf) {
    const words = reworded(message, placeOf);
    super(words[0].toUpperCase() + words.slice(1) + (/[.?]$/.test(words) ? "" : "."));
    this.code = code;
    this.withPlaces = (placeOf) => new ApiError(code, message, placeOf);
  }
}

/** The key lasts as long as the tab. It is no cookie, so another site's page cannot have the browser send it. */
export const apiKey = {
  get: () => sessionStorage.getItem(KEY),
  set: (key) => sessionStorage.setItem(KEY, key),
  forget: () => sessionStorage.removeItem(KEY),
};

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** read("Classifier/ListClasses", { classifier }) */
export const read = (method, fields = {}, signal) => post(`zsl.v1.${method.replace("/", "Service/")}`, fields, signal);

export const newId = () => [...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(16)).join("-");

/** A retry repeats the request id, so it changes nothing twice. */
export const write = (method, fields) => read(method, { ...fields, requestId: newId() });

/** `field` names a page's items, or is a function that finds them. */
export async function readAll(method, field, fields = {}, signal) {
  const items = [];
  let pageToken = "";
  do {
    const page = await read(method, { ...fields, pageToken }, signal);
    items.push(...(typeof field === "function" ? field(page) : page[field]));
    pageToken = page.nextPageToken;
  } while (pageToken);
  return items;
}

export const classify = (name, fields) => post(`v1/classifiers/${encodeURIComponent(name)}/classify`, fields);

/** For what cannot be known yet, such as accuracy without test samples. */
export function nullIfNotYet(error) {
  if (error.code !== "failed_precondition") throw error;
  return null;
}

async function post(path, fields, signal) {
  const body = JSON.stringify(fields);
  for (const pause of [...RETRY_MILLISECONDS, null]) {
    try {
      return await postOnce(path, body, signal);
    } catch (error) {
      if (error.code !== "unavailable" || pause === null) throw error;
      await sleep(pause);
    }
  }
}

async function postOnce(path, body, signal) {
  const headers = { "Content-Type": "application/json" };
  if (apiKey.get()) headers.Authorization = `Bearer ${apiKey.get()}`;
  let response;
  let reply;
  try {
    response = await fetch(path, { method: "POST", headers, body, signal });
    reply = await response.json();
  } catch {
    signal?.throwIfAborted();
    const cause = response ? `answered with the status ${response.status}` : "did not answer";
    throw new ApiError("unavailable", `the server ${cause}; check that it is running, and try again`);
  }
  if (response.ok) return reply;
  if (reply.code === "unauthenticated") dispatchEvent(new Event("keyrefused"));
  throw new ApiError(reply.code, reply.message || `the server answered with the status ${response.status}`);
}
