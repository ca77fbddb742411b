// The collection, a page at a time. A volume is one card.

import { get } from "../api.js";
import { card, grid, pageOf, pager } from "../cards.js";
import { awaited, empty, h, link, useTitle } from "../dom.js";
import { clearFilters, Filters, usable } from "../filters.js";
import { progress, useJob } from "../jobs.js";
import { useAnswer } from "../state/answers.js";
import { changed, href, jsonParam, usePlace } from "../state/route.js";
import { counted } from "../words.js";

const PAGE = 60;

export default function Collection({ params }) {
  const page = pageOf(params);
  const query = { where: usable(jsonParam(params, "where")), offset: (page - 1) * PAGE, limit: PAGE };
  const answer = useAnswer(["collection", query], (signal) => get("collection", query, signal));
  const adding = useJob("adding");
  useTitle("Collection");
  usePlace(Boolean(answer.value));

  if (answer.value?.total === 0 && !params.has("where")) {
    if (adding.active) return empty("The first images are on their way", progress(adding));
    const advice = h("p", {}, "Add a folder of DICOM, NIfTI, TIFF, PNG or JPEG files. Your files are only read.");
    return empty("This archive is empty", advice, link("Add images", href("add"), { kind: "primary" }));
  }
  return h(
    "div.split",
    {},
    h("aside.side", { "aria-label": "Filters" }, h(Filters, { params, usual: ["label", "modality", "structure"] })),
    h(
      "section.content",
      { "aria-busy": answer.busy },
      answer.last && !answer.error ? listing(answer.last, page) : awaited(answer, "Loading…"),
    ),
  );
}

function listing({ total, volumes, images }, page) {
  const pages = Math.ceil(total / PAGE);
  const counts = [
    volumes > 0 && counted(volumes, "volume"),
    (total > volumes || !total) && counted(total - volumes, "image"),
  ];
  const nothing = () =>
    total
      ? empty("There is no such page", link("Go to the first", changed({ page: null })))
      : empty("No image passes these filters", clearFilters());
  return [
    h("header", {}, h("h1", {}, counts.filter(Boolean).join(" and ")), pager(page, pages)),
    images.length ? grid(images.map((image) => card(image, href(`image/${image.id}`)))) : nothing(),
    images.length > 0 && h("footer", {}, pager(page, pages)),
  ];
}
