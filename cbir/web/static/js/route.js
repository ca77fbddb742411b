// A view's whole state lies in the address: `#/view/id?name=value`.

export function current() {
  const [path, ...query] = location.hash.slice(2).split("?");
  const [view, id] = path.split("/");
  return { path, view, id, params: new URLSearchParams(query.join("?")) };
}

/** The address of `path` with `params`, after `changes`. A list repeats its name, and null or "" removes it. */
export function href(path, changes = {}, params = "") {
  const changed = new URLSearchParams(params);
  for (const [name, value] of Object.entries(changes)) {
    changed.delete(name);
    for (const each of [value].flat()) if (each != null && each !== "") changed.append(name, each);
  }
  const query = changed.toString().replace(/%(2C|3A|40)/g, decodeURIComponent);
  return `#/${path}${query && "?"}${query}`;
}

export const changed = (changes) => href(current().path, changes, current().params);

export function go(address) {
  if (location.hash === address) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = address;
}

/** Note a change that the view has already drawn. */
export const remember = (changes) => history.replaceState(null, "", changed(changes));

export function jsonParam(params, name) {
  try {
    return JSON.parse(params.get(name) ?? "{}") ?? {};
  } catch {
    throw new Error(`The “${name}” in this address is not valid JSON.`);
  }
}
