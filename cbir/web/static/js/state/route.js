// A view's state lies in the address: `#/view/id?name=value`. A change always starts from the address as it is now,
// never from what a view was drawn with, so none is lost while an answer is on its way.

import { useLayoutEffect } from "preact/hooks";
import { Cell, useCell } from "./cell.js";

// Browsers limit how often an address may change.
const REST_MS = 150;

function parse(address) {
  const [path, ...query] = address.slice(2).split("?");
  const [view, id] = path.split("/");
  return { address, path, view, id, params: new URLSearchParams(query.join("?")) };
}

export const route = new Cell(parse(location.hash));

/** The address of `path` with `params`, after `changes`. A list repeats its name, and null or "" removes it. */
export function href(path, changes = {}, params = "") {
  const changed = new URLSearchParams(params);
  for (const [name, value] of Object.entries(changes)) {
    changed.delete(name);
    for (const each of [value].flat()) if (each != null && each !== "") changed.append(name, each);
  }
  const query = changed.toString().replace(/%(2C|3A|40|7E)/g, decodeURIComponent);
  return `#/${path}${query && "?"}${query}`;
}

/** `changes` may be a function of the present parameters. */
export function changed(changes) {
  const { path, params } = route.value;
  return href(path, typeof changes === "function" ? changes(params) : changes, params);
}

let entry, resting, returning;

/** Each entry of the history has a name, under which its scroll and its focus are kept. */
function arrive() {
  entry = history.state?.entry ?? `${Date.now()}-${Math.random()}`;
  history.replaceState({ entry }, "");
  returning = JSON.parse(sessionStorage.getItem(`place:${entry}`));
}

function write() {
  clearTimeout(resting);
  resting = null;
  if (location.hash !== route.value.address) history.replaceState({ entry }, "", route.value.address);
}

function leave() {
  const card = document.activeElement?.closest("[data-id]")?.dataset.id;
  sessionStorage.setItem(`place:${entry}`, JSON.stringify({ scroll: scrollY, card }));
}

/** Go on to a new entry of the history. With `stay`, the page keeps its scroll. */
export function go(address, { stay = false } = {}) {
  write();
  if (address !== route.value.address) {
    leave();
    history.pushState(null, "", address);
    arrive();
  }
  route.set(parse(location.hash));
  if (!stay) scrollTo(0, 0);
}

/** A change that Back undoes. */
export const change = (changes) => go(changed(changes), { stay: true });

/** A change that takes no entry of its own, such as a zoom. */
export function remember(changes) {
  route.set(parse(changed(changes)));
  if (resting) return;
  write();
  resting = setTimeout(write, REST_MS);
}

/** Once a list is `ready`, return to where it was left, or else to the card `id`. */
export function usePlace(ready, id) {
  const { address } = useCell(route);
  useLayoutEffect(() => {
    if (!ready || !(returning || id)) return;
    const card = document.querySelector(`main [data-id="${CSS.escape(returning?.card ?? id ?? "")}"] a`);
    card?.focus({ preventScroll: true });
    if (returning) scrollTo(0, returning.scroll);
    else card?.scrollIntoView({ block: "center" });
    returning = null;
    if (id) remember({ at: null });
  }, [ready, address]);
}

export function jsonParam(params, name) {
  let value;
  try {
    value = JSON.parse(params.get(name) ?? "{}") ?? {};
  } catch {
    throw new Error(`The “${name}” in this address is not valid JSON.`);
  }
  return value;
}

/** A parameter such as `1,2,3` as numbers, if it has just so many. */
export function numbersParam(params, name, count) {
  const numbers = params.get(name)?.split(",").map(Number);
  return numbers?.length === count && numbers.every(Number.isFinite) ? numbers : null;
}

export const wholeParam = (params, name) => (/^\d+$/.test(params.get(name)) ? Number(params.get(name)) : null);

history.scrollRestoration = "manual";
arrive();
addEventListener("popstate", () => {
  clearTimeout(resting);
  resting = null;
  leave();
  arrive();
  route.set(parse(location.hash));
  if (!returning) scrollTo(0, 0);
});
addEventListener("beforeunload", write);
addEventListener("pagehide", leave);
addEventListener("click", (event) => {
  const link = event.target.closest?.('a[href^="#"]');
  if (!link || event.defaultPrevented || event.button || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.getAttribute("href"), { stay: link.hasAttribute("data-stay") });
});
