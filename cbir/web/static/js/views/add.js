// Adding a folder. The server goes on with it when this view is left.

import { get, post, request } from "../api.js";
import { failed, h, put } from "../dom.js";
import { forgetCounts } from "../filters.js";
import { href } from "../route.js";
import { counted } from "../words.js";

const POLL_MS = 400;
const TITLES = { running: "Adding", done: "Finished", stopped: "Stopped" };

export default async function view(_route, signal) {
  const field = (attributes) => h("input", { type: "text", spellcheck: "false", autocomplete: "off", ...attributes });
  const folder = field({ required: true, placeholder: "~/teaching-file", "data-first": true });
  const labels = field({ placeholder: "~/teaching-file/labels.csv" });
  const start = h("button.button.primary", {}, "Add");
  const stop = h(
    "button.button",
    { type: "button", onclick: () => request("adding", { method: "DELETE" }).catch(fail) },
    "Stop",
  );
  const status = h("div.status");

  function fail(error) {
    put(status, failed(error));
    start.disabled = false;
  }

  function show(job) {
    const running = job.state === "running";
    start.disabled = running;
    stop.hidden = !running;
    put(status, job.state === "failed" ? failed({ message: job.error }) : job.state !== "idle" && report(job));
    forgetCounts();
    if (running) setTimeout(() => signal.aborted || get("adding").then(show, fail), POLL_MS);
  }

  function onsubmit(event) {
    event.preventDefault();
    start.disabled = true;
    post("adding", { folder: folder.value.trim(), labels: labels.value.trim() || null }).then(show, fail);
  }

  show(await get("adding"));
  const form = h(
    "form",
    { onsubmit },
    h("label", {}, "Folder", folder),
    h("label", {}, h("span", {}, "Table of labels ", h("span.hint", {}, "(optional CSV)")), labels),
    h("div.actions", {}, start, stop),
  );
  const about =
    "Give the path of a folder on the machine that runs the explorer. Its files are only read, and images that are here already are passed over.";
  return {
    title: "Add images",
    element: h("section.adding", {}, h("h1", {}, "Add images"), h("p.hint", {}, about), form, status),
  };
}

function report(job) {
  const running = job.state === "running";
  const counts = {
    added: job.added,
    "already there": job.unchanged || null,
    moved: job.moved || null,
    replaced: job.replaced || null,
    labelled: job.labels?.labelled,
    "table rows not matched": job.labels?.unmatched.length || null,
    "table rows ambiguous": Object.keys(job.labels?.ambiguous ?? {}).length || null,
    skipped: job.skipped_count || null,
  };
  const figures = Object.entries(counts).map(
    ([name, count]) => count != null && h("li", {}, h("strong", {}, count.toLocaleString("en")), ` ${name}`),
  );
  const entry = (name, reason) => h("li", {}, name, h("span.hint", {}, reason));
  const skipped = job.skipped.map(({ path, reason }) => entry(path, reason));
  const columns = [
    ...Object.entries(job.labels?.left_out ?? {}).map(([name, reason]) => entry(name, `Left out: ${reason}`)),
    ...Object.entries(job.labels?.kept_as_text ?? {}).map(([name, reason]) => entry(name, `Kept as text: ${reason}`)),
  ];
  const files =
    running && !job.total ? "Looking for files…" : `${job.done.toLocaleString("en")} of ${counted(job.total, "file")}`;
  return h(
    "div.panel.report",
    { role: running ? null : "status" },
    h("header", {}, h("strong", {}, TITLES[job.state]), h("span.hint", {}, job.folder), h("span", {}, files)),
    h("progress", { "aria-label": "Files", max: job.total || 1, value: running && !job.total ? null : job.done }),
    h("ul.figures", {}, figures),
    !running && skipped.length > 0 && h("details", {}, h("summary", {}, "Skipped files"), h("ul.skipped", {}, skipped)),
    columns.length > 0 && h("details", { open: true }, h("summary", {}, "Table columns"), h("ul.skipped", {}, columns)),
    !running && h("a.button", { href: href("") }, "Browse the collection"),
  );
}
