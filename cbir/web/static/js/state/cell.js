// A value that components can follow.

import { useLayoutEffect, useReducer } from "preact/hooks";

export class Cell {
  #followers = new Set();

  constructor(value) {
    this.value = value;
  }

  set(value) {
    if (value === this.value) return;
    this.value = value;
    for (const follower of [...this.#followers]) follower();
  }

  follow(follower) {
    this.#followers.add(follower);
    return () => this.#followers.delete(follower);
  }
}

export const useRedraw = () => useReducer((count) => count + 1, 0)[1];

export function useCell(cell) {
  const redraw = useRedraw();
  useLayoutEffect(() => cell?.follow(redraw), [cell]);
  return cell?.value;
}

export const notice = new Cell(null);

export const notify = (text) => notice.set({ text });
