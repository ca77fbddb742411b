// Adding a folder. The server goes on with it when this view is left.

import { useState } from "preact/hooks";
import { get } from "../api.js";
import { button, failed, h, hint, link, useFocus, useTitle } from "../dom.js";
import { start, stopButton, useJob } from "../jobs.js";
import { useAnswer } from "../state/answers.js";
import { useSetting } from "../state/kept.js";
import { jobs } from "../state/live.js";
import { href } from "../state/route.js";
import { counted, FIELDS, number, plainly } from "../words.js";

const LISTED = 1000;
const TITLES = { running: "Adding", done: "Finished", stopped: "Stopped" };
const EXAMPLES = {
  keep: "Notes, Accession",
  patient: "Patient ID",
  column: "Image Index",
  on: "patient",
  folders: "split/label",
  delimiter: ";",
  sheet: "Labels",
};
const ABOUT =
  "Give the path of a folder on the machine that runs the explorer. Its files are only read, and images that are here already are passed over.";

export default function Add() {
  const [typed, setTyped] = useSetting("adding", {});
  const [listed, setListed] = useState(LISTED);
  const job = useJob("adding");
  const query = { listed: job.state === "running" ? 0 : listed };
  const answer = useAnswer(["adding", job.run, query], (signal) => get("adding", query, signal), { follows: jobs });
  useTitle("Add images");

  const field = (name, placeholder, attributes) =>
    h("input", {
      type: "text",
      spellcheck: false,
      autocomplete: "off",
      placeholder,
      value: typed[name] ?? "",
      onInput: ({ target }) => setTyped({ ...typed, [name]: target.value }),
      ...attributes,
    });
  function onSubmit(event) {
    event.preventDefault();
    const given = Object.fromEntries(Object.entries(typed).map(([name, text]) => [name, text.trim() || undefined]));
    if (!job.active) start("adding", { ...given, keep: given.keep?.split(",").map((each) => each.trim()) });
  }
  const form = h(
    "form",
    { onSubmit },
    h(
      "label",
      {},
      "Folder",
      field("folder", "~/teaching-file", { required: true, pattern: ".*\\S.*", ref: useFocus() }),
    ),
    h(
      "label",
      {},
      h("span", {}, "Table of labels ", hint("(optional CSV or .xlsx)")),
      field("labels", "~/teaching-file/labels.csv"),
    ),
    h(
      "details",
      {},
      h("summary", {}, "More about the labels"),
      h(
        "div.options",
        {},
        Object.entries(FIELDS).map(([name, text]) => h("label", {}, text, field(name, EXAMPLES[name]))),
      ),
    ),
    h(
      "div.actions",
      {},
      h("button.button.primary", { "aria-disabled": job.active }, "Add"),
      job.active && stopButton("adding"),
    ),
  );
  const shown = answer.last?.run === job.run && answer.last;
  const status =
    job.state === "failed"
      ? failed({ error: { message: plainly(job.error) } })
      : shown && shown.state in TITLES
        ? report(shown, () => setListed(10 * listed))
        : answer.error && failed(answer);
  return h("section.adding", {}, h("h1", {}, "Add images"), h("p.hint", {}, ABOUT), form, h("div.status", {}, status));
}

function report(job, listMore) {
  const running = job.state === "running";
  const table = job.labels ?? { unmatched: [], ambiguous: {}, left_out: {}, kept_as_text: {}, notes: [] };
  const counts = {
    added: job.added,
    [job.volumes === 1 ? "volume" : "volumes"]: job.volumes || null,
    "already there": job.unchanged || null,
    moved: job.moved || null,
    [job.replaced === 1 ? "left its path" : "left their paths"]: job.replaced || null,
    labelled: table.labelled,
    [table.changed === 1 ? "value changed" : "values changed"]: table.changed || null,
    "table rows not matched": table.unmatched.length || null,
    "table rows not applied": Object.keys(table.ambiguous).length || null,
    skipped: job.skipped_count || null,
  };
  const figures = Object.entries(counts).map(
    ([name, count]) => count != null && h("li", {}, h("strong", {}, number(count)), ` ${name}`),
  );
  const entry = (name, reason) => h("li", {}, name, hint(plainly(reason)));
  const list = (title, items, total = items.length, open = false) =>
    !running &&
    total > 0 &&
    h(
      "details",
      { open },
      h("summary", {}, title),
      h("ul.skipped", {}, items),
      total > items.length &&
        h(
          "p.actions",
          {},
          hint(`The first ${number(items.length)} of ${number(total)}`),
          button("Show more", listMore),
        ),
    );
  const rows = [
    ...Object.entries(table.ambiguous).map(([line, reason]) => entry(`Line ${line}`, reason)),
    ...(table.unmatched.length
      ? [
          entry(
            `${table.unmatched.length > 1 ? "Lines" : "Line"} ${spans(table.unmatched)}`,
            "No image of this add matches.",
          ),
        ]
      : []),
  ];
  const columns = [
    ...(table.patient_column
      ? [entry(table.patient_column, "Says who the patient is, and is stored as a pseudonym.")]
      : []),
    ...Object.entries(table.left_out).map(([name, reason]) => entry(name, `Left out: ${reason}`)),
    ...Object.entries(table.kept_as_text).map(([name, reason]) => entry(name, `Kept as text: ${reason}`)),
  ];
  const left = job.left.map(({ id, path }) =>
    entry(
      h("a.link", { href: href(`image/${id}`) }, path),
      "Another picture is there now. This one stays, with its labels.",
    ),
  );
  const files = running && !job.total ? "Looking for files…" : `${number(job.done)} of ${counted(job.total, "file")}`;
  return h(
    "div.panel.report",
    { role: running ? null : "status" },
    h("header", {}, h("strong", {}, TITLES[job.state]), hint(job.folder), h("span", {}, files)),
    h("progress", {
      key: job.total > 0,
      "aria-label": "Files",
      ...((job.total || !running) && { max: job.total || 1, value: job.done }),
    }),
    h("ul.figures", {}, figures),
    table.notes.map((note) => h("p.warning", {}, plainly(note))),
    list("Table rows that were not applied", rows, rows.length, true),
    list("Table columns", columns, columns.length, true),
    list("Images that have left their paths", left, job.replaced, true),
    list(
      "Skipped files",
      job.skipped.map(({ path, reason }) => entry(path, reason)),
      job.skipped_count,
    ),
    !running && link("Browse the collection", href("")),
  );
}

/** Sorted numbers, as in "2, 5–9". */
function spans(lines) {
  const runs = [];
  for (const line of lines) {
    if (runs.at(-1)?.[1] === line - 1) runs.at(-1)[1] = line;
    else runs.push([line, line]);
  }
  return runs.map(([first, last]) => (first === last ? first : `${first}–${last}`)).join(", ");
}
