// What is going on in the archive. Every tab asks again and again, whatever became of the last answer.

import { get } from "../api.js";
import { Cell } from "./cell.js";

const [BUSY_MS, IDLE_MS, PATIENCE_MS] = [500, 2000, 10000];

const BUSY_REVISION_MS = 2500;

export const archive = new Cell(null);
/** It changes with every write. */
export const revision = new Cell(null);
/** The same, but it waits for the end of a job. Searches follow this, so that their results hold still. */
export const settled = new Cell(null);
export const jobs = new Cell({});
/** Why the archive cannot be reached, if it cannot. */
export const trouble = new Cell(null);

let timer;
let revised = 0;
let [asked, answered, missed] = [0, 0, 0];

export async function poll() {
  const turn = ++asked;
  clearTimeout(timer);
  try {
    const state = await get("state", {}, AbortSignal.timeout(PATIENCE_MS));
    if (turn > answered) take(state);
    [answered, missed] = [Math.max(turn, answered), 0];
  } catch (error) {
    if (++missed > 1 || !archive.value) trouble.set(error);
  }
  if (turn === asked && !document.hidden) timer = setTimeout(poll, running() || missed === 1 ? BUSY_MS : IDLE_MS);
}

const running = () => Object.values(jobs.value).some((job) => job.state === "running");

function take(state) {
  if (JSON.stringify(state.jobs) !== JSON.stringify(jobs.value)) jobs.set(state.jobs);
  // A job writes all the time, and counting the archive as often would slow it.
  if (!running() || Date.now() - revised > BUSY_REVISION_MS) {
    revised = Date.now();
    revision.set(state.revision);
  }
  if (!running() || settled.value === null) settled.set(state.revision);
  trouble.set(null);
  archive.set(state.archive);
}

document.addEventListener("visibilitychange", () => document.hidden || poll());
