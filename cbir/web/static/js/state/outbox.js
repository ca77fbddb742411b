// Writing. Each write is kept in the browser until the server has answered it, and is sent in its turn, again and
// again if need be, by whichever tab is open. Its key lets the server do it only once.

import { request } from "../api.js";
import { Cell, notify, useCell } from "./cell.js";
import { newName, useShelf, work } from "./kept.js";
import { poll } from "./live.js";

const RETRY_MS = 1000;
const PATIENCE_MS = 60000;
const REMEMBERED = 500;

/** The latest writes that were done, which a list may not show yet. */
const done = new Cell([]);
let sending = false;

export const useWaiting = () => useShelf(work).all("write:");

/** Those that are done or on their way, in order. */
export const useWrites = () => [...useCell(done), ...useWaiting()];

/** A write has a `path`, a `body`, perhaps a `method`, and says `what` it does. A refused one gives back its `draft`. */
export function send(write) {
  const key = newName();
  work.set(`write:${key}`, { ...write, key });
  flush();
}

export async function flush() {
  if (sending) return;
  sending = true;
  for (let write; ([write] = work.all("write:"))[0];) {
    const { path, method = "POST", body, key, draft } = write;
    try {
      await request(path, { method, body, key, signal: AbortSignal.timeout(PATIENCE_MS) });
      done.set([...done.value.slice(-REMEMBERED), { ...write, draft: undefined }]);
    } catch (error) {
      if (error.passing) {
        await new Promise((resume) => setTimeout(resume, RETRY_MS));
        continue;
      }
      if (draft) work.set(`draft:${draft.key}`, { ...draft, outline: body.outline, refusal: error.message });
      notify(`${write.what} did not work. ${error.message}${draft ? " Your drawing is kept, as unsaved." : ""}`);
    }
    // A job counts as starting until the page has seen it run.
    if (write.starts) await poll();
    else poll();
    work.set(`write:${key}`);
  }
  sending = false;
}

// The tab that made a write may be closed before it is through.
work.changes.follow(() => setTimeout(flush, 3 * RETRY_MS));
