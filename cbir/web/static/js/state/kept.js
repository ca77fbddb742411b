// What outlasts a reload. Work that is not yet in the archive is shared by all tabs, and settings are each tab's own.

import { Cell, notify, useCell } from "./cell.js";
import { archive } from "./live.js";

class Shelf {
  /** It counts the changes. */
  changes = new Cell(0);
  #parsed = new Map();

  constructor(storage) {
    this.storage = storage;
    for (const key of Object.keys(storage)) if (key.startsWith("cbir:")) this.#take(key, storage.getItem(key));
    addEventListener("storage", ({ storageArea, key, newValue }) => {
      if (storageArea === storage && key?.startsWith("cbir:")) this.#take(key, newValue);
    });
  }

  #take(key, text) {
    if (text === null) this.#parsed.delete(key);
    else this.#parsed.set(key, JSON.parse(text));
    this.changes.set(this.changes.value + 1);
  }

  #key = (name) => `cbir:${archive.value}:${name}`;

  get(name) {
    return this.#parsed.get(this.#key(name));
  }

  /** The values whose names begin so, in the order of their names. */
  all(prefix) {
    const keys = [...this.#parsed.keys()].filter((key) => key.startsWith(this.#key(prefix)));
    return keys.sort().map((key) => this.#parsed.get(key));
  }

  /** No value removes it. */
  set(name, value) {
    const text = value === undefined ? null : JSON.stringify(value);
    this.#take(this.#key(name), text);
    try {
      if (text === null) this.storage.removeItem(this.#key(name));
      else this.storage.setItem(this.#key(name), text);
    } catch {
      notify("The browser has no room to keep this through a reload. Save or discard your unsaved outlines.");
    }
  }
}

export const work = new Shelf(localStorage);
export const settings = new Shelf(sessionStorage);

export function useShelf(shelf) {
  useCell(shelf.changes);
  return shelf;
}

export const useSetting = (name, usual) => [
  useShelf(settings).get(name) ?? usual,
  (value) => settings.set(name, value),
];

let latest = 0;

/** Names that sort in the order of their making, and differ between tabs. */
export function newName() {
  latest = Math.max(latest + 1, Date.now());
  return `${latest.toString(36)}${crypto.getRandomValues(new Uint32Array(1))[0].toString(36)}`;
}
