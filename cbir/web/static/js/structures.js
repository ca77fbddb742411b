// Which structures an address asks for, and finding them everywhere. The table and the review share this.

import { get } from "./api.js";
import { usable } from "./filters.js";
import { button, h } from "./dom.js";
import { progress, start, useJob } from "./jobs.js";
import { useAnswer } from "./state/answers.js";
import { jsonParam, numbersParam } from "./state/route.js";
import { counted, plainly } from "./words.js";

/** `{name, where}`. With `ranged`, that includes the range of the measure that was chosen in the histogram. */
export function chosen(params, ranged = true) {
  const range = ranged && params.has("measure") && numbersParam(params, "range", 2);
  const own = {
    ...(params.has("source") && { source: params.get("source") }),
    ...(range && { [params.get("measure")]: { min: range[0], max: range[1] } }),
  };
  return { name: params.get("name"), where: { ...usable(jsonParam(params, "where")), ...own } };
}

export const useNames = () => useAnswer(["names"], (signal) => get("names", {}, signal));

/** The picture or volume that a structure lies on, as far as a card needs it. */
export const ownerOf = ({ image, volume, path, frame, label }) => ({ id: image ?? volume, volume, path, frame, label });

/** It looks among the images that pass the filters, but for those on structures, which the others lack as yet. */
export function FindButton({ params, kind, children }) {
  const job = useJob("segmenting");
  const filters = Object.entries(usable(jsonParam(params, "where"))).filter(
    ([key]) => key !== "structure" && !key.includes("."),
  );
  const body = { names: params.has("name") ? [params.get("name")] : null, where: Object.fromEntries(filters) };
  const title = "Learn from the drawn and accepted outlines, and outline all other images that pass the filters";
  return button(children, () => job.active || start("segmenting", body), { kind, title, "aria-disabled": job.active });
}

/** How far the finding has come, or what came of it. */
export function Finding() {
  const job = useJob("segmenting");
  const ended = ["done", "stopped"].includes(job.state);
  const report = useAnswer(ended && ["segmenting", job.run], (signal) => get("segmenting", {}, signal), {
    follows: null,
  }).value?.report;
  if (job.active) return progress(job);
  if (job.state === "failed") return h("p.job.problem", { role: "alert" }, plainly(job.error));
  if (!report) return null;
  const sentences = [
    `${report.stopped ? "Stopped after finding" : "The last round found"} ${counted(report.found, "outline")}.`,
    report.absent > 0 && `In ${counted(report.absent, "case")} the structure is not there.`,
    report.unchanged > 0 && `${counted(report.unchanged, "outline")} needed no change.`,
    report.failed.length > 0 && `It failed on ${report.failed.join(", ")}.`,
  ];
  return h("p.job.hint", { role: "status" }, sentences.filter(Boolean).join(" "));
}
