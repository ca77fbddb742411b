// The rows of a Cypher answer. Images and regions, as nodes or by their ids, are shown as pictures.

import { empty, h, notify } from "./dom.js";
import { cutout, picture, shape } from "./picture.js";
import { exampleHref, parseExample, regionOutline } from "./query.js";
import { counted, fileName, subject, valueText } from "./words.js";

const MOST_ITEMS = 24;
const MOST_LETTERS = 400;

export function answerOf({ columns, rows, truncated, images }) {
  if (!rows.length) return empty("No rows", h("p", {}, "The query ran, and nothing matched."));
  const cells = rows.map((row) => row.map((value) => cell(value, images)));
  const count = truncated
    ? `The first ${counted(rows.length, "row")}. “cbir cypher” gives all.`
    : counted(rows.length, "row");
  const pictures = (row) => row.filter((value) => exampleIn(value, images)).length;
  // Rows of one picture and a few facts read best as a gallery.
  const gallery = rows.every((row) => pictures(row) === 1 && !row.some(Array.isArray));
  return [h("p.hint", { role: "status" }, count), (gallery ? tiles : table)(columns, cells)];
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

function tiles(columns, cells) {
  const tile = (row) => {
    const isPicture = (content) => content.matches?.(".depicted");
    const facts = row.map((content, n) => !isPicture(content) && [h("dt", {}, columns[n]), h("dd", {}, content)]);
    return h("li.card", {}, row.filter(isPicture), h("dl", {}, facts));
  };
  return h("ol.grid", {}, cells.map(tile));
}

/** The image or region that a value is or names. */
function exampleIn(value, images) {
  const id = value?._labels?.some((label) => label === "Image" || label === "Region") ? value.id : value;
  const example = typeof id === "string" && /^[0-9a-f]{16}(:\d+)?$/.test(id) && parseExample(id);
  return example && example.id in images ? example : null;
}

function cell(value, images) {
  const example = exampleIn(value, images);
  if (example) return depiction(example, images[example.id]);
  const items = Array.isArray(value) ? value : value?.relationships && value.nodes;
  if (Array.isArray(items) && items.flat(Infinity).some((item) => exampleIn(item, images))) {
    const rest = items.length > MOST_ITEMS && h("span.hint", {}, `and ${items.length - MOST_ITEMS} more`);
    return h(
      "div.items",
      {},
      items.slice(0, MOST_ITEMS).map((item) => cell(item, images)),
      rest,
    );
  }
  if (value === null) return h("span.hint", {}, "null");
  const text = value._type ? relationshipText(value) : valueText(value);
  return h(
    "span",
    { title: typeof value === "number" && value },
    text.length > MOST_LETTERS ? `${text.slice(0, MOST_LETTERS)}…` : text,
  );
}

function relationshipText({ _type, _start, _end, ...properties }) {
  return [_type, ...Object.entries(properties).map(([key, value]) => `${key} ${valueText(value)}`)].join(", ");
}

function depiction(example, image) {
  const outline = shape("", "marked");
  const shown = picture(image, [outline], { lazy: true });
  const isRegion = example.region != null;
  // Previews load as they come into view, and so does the outline.
  async function draw() {
    const path = await regionOutline(example.id, example.region);
    outline.setAttribute("d", path);
    const { x, y, width, height } = outline.getBBox();
    shown.append(h("img.cutout", { src: cutout(shown.img, path, [x, y, x + width, y + height]), alt: "" }));
  }
  if (isRegion) shown.img.addEventListener("load", () => draw().catch((error) => notify(error.message)));
  const title = isRegion ? `Region ${example.region}` : subject(image);
  const caption = h("div.caption", {}, h("span.title", {}, title), h("span.file", {}, fileName(image)));
  return h("a.depicted", { href: exampleHref(example) }, shown, caption);
}
