// Work that goes on in the server, whichever view or tab is open.

import { button, h, hint } from "./dom.js";
import { useCell } from "./state/cell.js";
import { jobs } from "./state/live.js";
import { send, useWaiting } from "./state/outbox.js";
import { number } from "./words.js";

const KINDS = {
  adding: { doing: "Adding", path: "adding", view: "#/add" },
  segmenting: { doing: "Outlining", path: "segmenting", view: "#/structures" },
  auditing: { doing: "Auditing", path: "audit", view: "#/audit" },
};

/** It takes its turn after the writes before it, so that it learns from all of them. */
export const start = (kind, body = {}) => send({ path: KINDS[kind].path, body, starts: kind, what: KINDS[kind].doing });

/** A job, which is also `active` while the request to start it is on its way. */
export function useJob(kind) {
  const job = useCell(jobs)[kind];
  const starting = useWaiting().some((write) => write.starts === kind);
  return { ...job, kind, active: starting || job.state === "running" };
}

const bar = ({ done, total, state }, label) =>
  h("progress", {
    key: total > 0,
    "aria-label": label,
    ...(state === "running" && total && { max: total, value: done }),
  });

export const stopButton = (kind) =>
  button("Stop", () => send({ path: KINDS[kind].path, method: "DELETE", what: "Stopping" }));

export const progress = (job) =>
  h(
    "div.job",
    {},
    h("strong", {}, KINDS[job.kind].doing),
    hint(job.state === "running" && job.about),
    bar(job, KINDS[job.kind].doing),
    job.state === "running" && job.total > 0 && h("output", {}, `${number(job.done)} of ${number(job.total)}`),
    stopButton(job.kind),
  );

/** What the top bar says of running jobs, and of writes that are on their way. */
export function Activity() {
  const running = Object.entries(useCell(jobs)).filter(([, job]) => job.state === "running");
  const waiting = useWaiting().length;
  return h(
    "div.activity",
    {},
    running.map(([kind, { done, total }]) =>
      h("a.pill", { href: KINDS[kind].view }, KINDS[kind].doing, total > 0 && ` ${number(done)} of ${number(total)}`),
    ),
    waiting > 0 && h("span.pill.saving", { role: "status" }, `Saving ${number(waiting)}…`),
  );
}
