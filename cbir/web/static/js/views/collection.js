// The collection, a page at a time.

import { get } from "../api.js";
import { card, grid } from "../cards.js";
import { empty, h } from "../dom.js";
import { filters } from "../filters.js";
import { changed, go, href, jsonParam } from "../route.js";
import { counted } from "../words.js";

const PAGE = 60;

export default async function view({ params }) {
  const where = jsonParam(params, "where");
  const page = Math.max(1, Number.parseInt(params.get("page")) || 1);
  const { total, images } = await get("images", {
    where: JSON.stringify(where),
    offset: (page - 1) * PAGE,
    limit: PAGE,
  });
  if (!total && !Object.keys(where).length) {
    const advice = h("p", {}, "Add a folder of DICOM, NIfTI, TIFF, PNG or JPEG files. Your files are only read.");
    const add = h("a.button.primary", { href: href("add") }, "Add images");
    return { title: "Collection", element: empty("This archive is empty", advice, add) };
  }
  const pages = Math.ceil(total / PAGE);
  const nothing = () =>
    total
      ? empty("There is no such page", h("a.button", { href: changed({ page: null }) }, "Go to the first"))
      : empty("No image passes these filters", h("a.button", { href: href("") }, "Clear the filters"));
  const content = h(
    "section.content",
    {},
    h("header", {}, h("h1", {}, counted(total, "image")), pager(page, pages, "top")),
    images.length ? grid(images.map((image) => card(image, href(`image/${image.id}`)))) : nothing(),
    images.length > 0 && h("footer", {}, pager(page, pages)),
  );
  const side = h("aside.side", { "aria-label": "Filters" }, await filters(where, ["label", "modality"]));
  return { title: "Collection", element: h("div.split", {}, side, content) };
}

function pager(page, pages, key) {
  if (pages < 2) return null;
  const turn = (to, text) => {
    const exists = to >= 1 && to <= pages;
    const attributes = {
      href: exists && changed({ page: to }),
      "aria-disabled": `${!exists}`,
      "data-key": key && text,
    };
    return h("a.button", attributes, text);
  };
  const onchange = ({ target }) => target.reportValidity() && go(changed({ page: target.value }));
  const number = h("input", { type: "number", min: 1, max: pages, value: page, "aria-label": "Page", onchange });
  return h(
    "div.pager",
    {},
    turn(page - 1, "Previous"),
    number,
    `of ${pages.toLocaleString("en")}`,
    turn(page + 1, "Next"),
  );
}
