// Reading from the server. An answer is only ever taken for the question that it was given to.

import { useLayoutEffect, useRef } from "preact/hooks";
import { useCell, useRedraw } from "./cell.js";
import { revision } from "./live.js";

const ROOM = 400;
const RETRY_MS = 3000;
const kept = new Map();

function keep(entry) {
  kept.delete(entry.key);
  kept.set(entry.key, entry);
  let weight = [...kept.values()].reduce((sum, each) => sum + each.weight, 0);
  for (const oldest of kept.values()) {
    if (weight <= ROOM) break;
    kept.delete(oldest.key);
    weight -= oldest.weight;
  }
}

/**
 * The answer to `question`, which is any JSON, or null for none. `load(signal)` fetches it, and does so again when the
 * cell that it `follows` changes, or after a failure that may pass. Answers are kept, so Back needs no request.
 *
 * It gives `value`, `error` and `retry`. While a new question is `busy`, `last` is the answer to an earlier one.
 */
export function useAnswer(question, load, { follows = revision, pause = 0, weight = 1 } = {}) {
  const key = question ? JSON.stringify(question) : null;
  const stamp = useCell(follows);
  const redraw = useRedraw();
  const own = useRef({}).current;
  if (own.key !== key) Object.assign(own, { key, entry: kept.get(key), failure: null, forced: false });
  if (own.entry) own.last = own.entry.value;

  async function run(stop) {
    let outcome;
    try {
      if (pause && own.last) await new Promise((done) => setTimeout(done, pause));
      stop.throwIfAborted();
      outcome = { entry: { key, stamp, weight, value: await load(stop) }, failure: null };
    } catch (error) {
      outcome = { failure: { error, stamp } };
    }
    if (stop.aborted) return;
    Object.assign(own, outcome, { running: null });
    if (outcome.entry) keep(outcome.entry);
    else if (outcome.failure.error.passing) own.timer = setTimeout(again, RETRY_MS);
    redraw();
  }

  function again() {
    own.forced = true;
    redraw();
  }

  function cancel() {
    own.running?.abort();
    own.running = null;
    clearTimeout(own.timer);
  }

  function retry() {
    cancel();
    kept.delete(own.key);
    own.failure = own.entry = null;
    again();
  }

  useLayoutEffect(() => cancel, [key]);
  // A request that is under way is left to finish, so that steady changes cannot starve it.
  useLayoutEffect(() => {
    const latest = own.failure ?? own.entry;
    if (!key || own.running || (latest && latest.stamp === stamp && !own.forced)) return;
    cancel();
    Object.assign(own, { forced: false, running: new AbortController() });
    run(own.running.signal);
  });

  const failure = own.failure?.error;
  const error = own.entry && failure?.passing ? undefined : failure;
  return {
    value: error ? undefined : own.entry?.value,
    last: own.last,
    busy: !!key && !own.entry && !error,
    error,
    retry,
  };
}
