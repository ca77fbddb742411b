// All structures: a table and a histogram of their measures, which lead to the images.

import { download, get } from "../api.js";
import { pageOf, pager } from "../cards.js";
import { Action, awaited, button, checkbox, empty, h, hint, link, select, useTitle } from "../dom.js";
import { Filters } from "../filters.js";
import { useJob } from "../jobs.js";
import { Marked } from "../picture.js";
import { useAnswer } from "../state/answers.js";
import { useSetting } from "../state/kept.js";
import { change, go, href, numbersParam, usePlace } from "../state/route.js";
import { chosen, FindButton, Finding, ownerOf, useNames } from "../structures.js";
import { useDrafts } from "../viewer/drafts.js";

import { counted, fileName, keyName, labelText, number, percent, valueText } from "../words.js";

const PAGE = 50;
const MEASURES = ["volume_ml", "area_mm2", "perimeter_mm", "width_mm", "height_mm", "share", "mean", "confidence"];
const SOURCES = ["drawn", "accepted", "found"];
const measureText = (key, value) =>
  value == null ? "" : ["share", "confidence"].includes(key) ? percent(value) : valueText(value);

export default function Structures({ params }) {
  const page = pageOf(params);
  const query = { ...chosen(params), order: params.get("order"), offset: (page - 1) * PAGE, limit: PAGE };
  const answer = useAnswer(["structures", query], (signal) => get("structures", query, signal));
  const names = useNames().last;
  const drafts = useDrafts();
  const job = useJob("segmenting");
  const [paths, setPaths] = useSetting("paths", false);
  useTitle("Structures");
  usePlace(Boolean(answer.value));

  if (names?.length === 0 && !job.active) {
    const advice = h(
      "p",
      {},
      "Open an image or a volume, and press Draw. From a few outlines, the rest are found and measured.",
    );
    return empty(
      "Nothing is outlined yet",
      advice,
      link("Choose an image", "#/", { kind: "primary" }),
      unsaved(drafts),
    );
  }
  const listed = answer.error ? null : answer.last;
  const open = (names ?? [])
    .filter(({ name }) => [null, name].includes(query.name))
    .reduce((sum, each) => sum + each.found, 0);
  const exported = (masks, file) => () =>
    download("structures/export", { ...chosen(params), order: query.order, masks, paths }, file);
  const measures = MEASURES.filter(
    (key) => key === params.get("measure") || listed?.structures.some((each) => each[key] != null),
  );
  const usual =
    measures.find(
      (key) => 2 * listed?.structures.filter((each) => each[key] != null).length > listed?.structures.length,
    ) ?? measures[0];
  const pages = Math.ceil(listed?.total / PAGE);
  const content = h(
    "section.content",
    {},
    h(
      "header",
      {},
      h("h1", {}, listed ? counted(listed.total, "structure") : "Structures"),
      h(FindButton, { params, kind: !open && "primary" }, "Find everywhere"),
      open > 0 &&
        link(`Review ${number(open)}`, href("review", { name: query.name, where: params.get("where") }), {
          kind: "primary",
        }),
      checkbox("With file paths", paths, setPaths),
      h(Action, { run: exported(false, "measures.csv") }, "Export table"),
      h(Action, { run: exported(true, "structures.zip") }, "Export masks"),
    ),
    h(Finding),
    measures.length > 0 && h(Histogram, { params, measures, usual }),
    h(
      "div",
      { "aria-busy": answer.busy },
      !listed
        ? awaited(answer, "Loading…")
        : listed.structures.length
          ? table(listed.structures, measures, query.order)
          : empty("No structure passes these filters"),
    ),
    pages > 1 && h("footer", {}, pager(page, pages)),
  );
  return h("div.split", {}, sidebar(params, names ?? [], drafts), content);
}

function unsaved(drafts) {
  const entry = ({ key, name, image }) =>
    h("a", { href: href(`image/${image.id}`, { draw: key }) }, `${name || "Outline"} on ${fileName(image)}`);
  return (
    drafts.length > 0 &&
    h("section", {}, h("h2", {}, "Unsaved drawings"), h("nav.recipes.drafts", {}, drafts.map(entry)))
  );
}

function sidebar(params, names, drafts) {
  const sum = (list, sources) =>
    list.reduce((total, each) => total + sources.reduce((own, source) => own + each[source], 0), 0);
  const option = (key, value, text, count) =>
    h(
      "label.choice",
      { key: value },
      h("input", {
        type: "radio",
        name: key,
        checked: params.get(key) === value,
        onChange: () => change({ [key]: value, page: null, range: null }),
      }),
      h("span", {}, text),
      h("small", {}, names.length ? number(count) : ""),
    );
  const named = names.filter(({ name }) => [null, name].includes(params.get("name")));
  return h(
    "aside.side",
    { "aria-label": "Filters" },
    unsaved(drafts),
    h(
      "section",
      {},
      h("h2", {}, "Name"),
      h(
        "div.choices",
        {},
        option("name", null, "All names", sum(names, SOURCES)),
        names.map((each) => option("name", each.name, each.name, sum([each], SOURCES))),
      ),
    ),
    h(
      "section",
      {},
      h("h2", {}, "Source"),
      option("source", null, "All sources", sum(named, SOURCES)),
      SOURCES.map((source) => option("source", source, keyName(source), sum(named, [source]))),
    ),
    h(Filters, { params, usual: ["label"] }),
  );
}

function Histogram({ params, measures, usual }) {
  const key = params.get("measure") ?? usual;
  const query = { ...chosen(params, false), key };
  const answer = useAnswer(["histogram", query], (signal) => get("histogram", query, signal));
  const { edges = [], counts = [], median } = answer.value ?? {};
  const range = numbersParam(params, "range", 2);
  const text = (value) => measureText(key, value);
  const bars = counts.map((count, n) => {
    const pressed = Boolean(range) && range[0] <= edges[n] && edges[n + 1] <= range[1];
    const label = `${text(edges[n])} to ${text(edges[n + 1])}: ${counted(count, "structure")}`;
    const span = (wide) =>
      wide && range ? [Math.min(range[0], edges[n]), Math.max(range[1], edges[n + 1])] : edges.slice(n, n + 2);
    const onClick = ({ shiftKey }) =>
      change({ measure: key, range: pressed && !shiftKey ? null : span(shiftKey).join(), page: null });
    const style = { "--height": count / Math.max(...counts) };
    return h("button", {
      title: label,
      "aria-label": label,
      "aria-pressed": pressed,
      disabled: !count,
      style,
      onClick,
    });
  });
  return h(
    "div.panel.histogram",
    {},
    h(
      "header",
      {},
      select(
        "Measure",
        measures.map((each) => [each, keyName(each)]),
        key,
        (measure) => change({ measure, range: null }),
      ),
      hint(
        median != null && `Median ${text(median)}. Click a bar to list its structures, and with Shift to widen that.`,
      ),
      range && button(`Only ${text(range[0])} to ${text(range[1])} ×`, () => change({ range: null })),
    ),
    answer.error ? awaited(answer) : h("div.bars", {}, bars),
    h("footer", {}, h("small", {}, text(edges[0])), h("small", {}, text(edges.at(-1)))),
  );
}

function table(structures, measures, order) {
  const sortable = (key) => {
    const direction = order === key ? "ascending" : order === `-${key}` ? "descending" : null;
    const onClick = () => change({ order: order === key ? `-${key}` : key, page: null });
    return h(
      "th",
      { scope: "col", class: measures.includes(key) && "number", "aria-sort": direction },
      h("button", { onClick }, keyName(key)),
    );
  };
  const row = (structure) => {
    const image = ownerOf(structure);
    const address = href(`image/${image.id}`, { structure: structure.id });
    return h(
      "tr",
      { key: structure.id, "data-id": structure.id, onClick: ({ target }) => target.closest("a") || go(address) },
      h(
        "td",
        {},
        h(
          "a.owner",
          { href: address },
          h(Marked, { image, structure: structure.id, version: structure.version }),
          h("span", {}, fileName(image), hint(labelText(image.label))),
        ),
      ),
      h("td", {}, structure.name),
      h("td", {}, structure.source, structure.model_labelled && h("small", {}, "model-labelled")),
      measures.map((key) => h("td.number", {}, measureText(key, structure[key]))),
    );
  };
  const head = h("tr", {}, h("th", { scope: "col" }, "Image"), ["name", "source", ...measures].map(sortable));
  return h("div.table.measures", {}, h("table", {}, h("thead", {}, head), h("tbody", {}, structures.map(row))));
}
