// The rows of a Cypher answer. Images, volumes, regions and structures, as nodes or by their ids, are shown as pictures.

import { empty, h, hint } from "./dom.js";
import { Marked } from "./picture.js";
import { exampleHref, parseExample } from "./query.js";
import { counted, fileName, number, subject, valueText } from "./words.js";

const MOST_ITEMS = 24;
const MOST_LETTERS = 400;
const PICTURED = ["Image", "Volume", "Region", "Structure"];

export function answerOf(answer) {
  const { columns, rows, truncated, plan, hints } = answer;
  const warnings = hints.map((text) => h("p.warning", { role: "note" }, text));
  const steps = plan && [h("p.hint", {}, "Neo4j's plan, the last step first"), planOf(plan)];
  if (!rows.length) return [warnings, steps || empty("No rows", h("p", {}, "The query ran, and nothing matched."))];
  const count = counted(rows.length, "row");
  const pictures = (row) => row.filter((value) => depicted(value, answer)).length;
  // Rows of one picture and a few facts read best as a gallery.
  const gallery = rows.every((row) => pictures(row) === 1 && !row.some(Array.isArray));
  return [
    warnings,
    h(
      "p.hint",
      { role: "status" },
      truncated ? `The first ${count}. There are more, and “cbir cypher” gives all.` : count,
    ),
    gallery
      ? tiles(answer)
      : table(
          columns,
          rows.map((row) => row.map((value) => cell(value, answer))),
        ),
    steps,
  ];
}

function table(columns, cells) {
  const head = h(
    "tr",
    {},
    columns.map((name) => h("th", { scope: "col" }, name)),
  );
  const body = cells.map((row) =>
    h(
      "tr",
      {},
      row.map((content) => h("td", {}, content)),
    ),
  );
  return h("div.table", { tabindex: 0 }, h("table", {}, h("thead", {}, head), h("tbody", {}, body)));
}

function planOf(plan) {
  const profiled = plan.rows != null;
  const rows = ({ operatorType, args = {}, children = [], ...step }, depth) => [
    [
      h("span.step", { style: { "--depth": depth } }, operatorType.split("@")[0]),
      h("span.text", {}, args.Details),
      number(Math.round(args.EstimatedRows ?? 0)),
      ...(profiled ? [number(step.rows), number(step.dbHits)] : []),
    ],
    ...children.flatMap((child, n) => rows(child, depth + n)),
  ];
  return table(["Step", "Details", "Estimated rows", ...(profiled ? ["Rows", "Database hits"] : [])], rows(plan, 0));
}

function tiles(answer) {
  const tile = (row) => {
    const facts = row.map(
      (value, n) => !depicted(value, answer) && [h("dt", {}, answer.columns[n]), h("dd", {}, cell(value, answer))],
    );
    return h(
      "li.card",
      {},
      cell(
        row.find((value) => depicted(value, answer)),
        answer,
      ),
      h("dl", {}, facts),
    );
  };
  return h("ol.grid", {}, answer.rows.map(tile));
}

/** `{example, image, title, version}`, if a value is or names something that has a picture. */
function depicted(value, { images, structures }) {
  const id = value?._labels?.some?.((label) => PICTURED.includes(label)) ? value.id : value;
  if (typeof id !== "string" || !/^(s[0-9a-f]{16}|[0-9a-f]{16}(:\d+)?)$/.test(id)) return null;
  if (id in structures) {
    const { image, volume, path, frame, name, source, version } = structures[id];
    const owner = { id: image ?? volume, volume, path, frame };
    return { example: { id: owner.id, structure: id }, image: owner, title: `${name}, ${source}`, version };
  }
  const example = parseExample(id);
  const image = images[example.id];
  return image && { example, image, title: example.region == null ? subject(image) : `Region ${example.region}` };
}

function cell(value, answer) {
  const shown = depicted(value, answer);
  if (shown) {
    const { example, image, title, version } = shown;
    const caption = h("div.caption", {}, h("span.title", {}, title), h("span.file", {}, fileName(image)));
    return h(
      "a.depicted",
      { href: exampleHref(example) },
      h(Marked, { ...example, image, version, inset: true }),
      caption,
    );
  }
  const items = Array.isArray(value) ? value : value?.relationships && value.nodes;
  if (Array.isArray(items) && items.flat(Infinity).some((item) => depicted(item, answer))) {
    const rest = items.length > MOST_ITEMS && hint(`and ${items.length - MOST_ITEMS} more`);
    return h(
      "div.items",
      {},
      items.slice(0, MOST_ITEMS).map((item) => cell(item, answer)),
      rest,
    );
  }
  if (value === null) return hint("null");
  if (["number", "bigint"].includes(typeof value)) return h("span.number", { title: String(value) }, valueText(value));
  const text = value._type ? relationshipText(value) : valueText(value);
  return h(
    "span.text",
    {},
    text.length > MOST_LETTERS
      ? [text.slice(0, MOST_LETTERS), hint(`… and ${counted(text.length - MOST_LETTERS, "more letter")}`)]
      : text,
  );
}

function relationshipText({ _type, _start, _end, ...properties }) {
  return [_type, ...Object.entries(properties).map(([key, value]) => `${key} ${valueText(value)}`)].join(", ");
}
