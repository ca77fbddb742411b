// What the image view says of an image, a region, a box or a structure.

import { Counter, h, link } from "../dom.js";
import { pixels } from "../grids.js";
import { go, href, route } from "../state/route.js";
import { isVolume, keyName, labelText, percent, valueText } from "../words.js";

const fact = (name, value) => h("span", {}, h("small", {}, name), value);
const measured = (name, value, unit) => value != null && fact(name, `${valueText(value)} ${unit ?? ""}`);

export function regionFacts(image, tree, region, isMarked) {
  const { area, diameter_mm, volume_ml, mean, contrast } = tree.properties;
  return [
    h(isMarked ? "strong.marked" : "strong.hovered", {}, region ? `Region ${region}` : "Whole image"),
    volume_ml
      ? measured("Volume", volume_ml[region], "mL")
      : fact(isVolume(image) ? "Share" : "Area", percent(area[region])),
    diameter_mm && measured("Diameter", Math.round(diameter_mm[region]), "mm"),
    measured("Mean", mean[region], image.units),
    region > 0 && fact("Contrast", `${contrast[region] < 0 ? "−" : "+"}${percent(Math.abs(contrast[region]))}`),
  ];
}

export function boxFacts(image, box) {
  const [left, top, right, bottom] = pixels(box, image);
  const size = (across, down) => `${Math.round((right - left) * across)} × ${Math.round((bottom - top) * down)}`;
  return [
    h("strong.marked", {}, "Box"),
    fact("Pixels", size(1, 1)),
    image.spacing_x && fact("Size", `${size(image.spacing_x, image.spacing_y)} mm`),
  ];
}

/** Who made an outline. What the outliner made is always called so. */
export function provenance({ source, model_labelled, judged }) {
  if (judged === "accept" || source === "accepted") return "accepted, model-labelled";
  return model_labelled ? `${source}, model-labelled` : source;
}

export function structureFacts(image, structure) {
  const { confidence, area_mm2, volume_ml, mean, share } = structure;
  return [
    confidence != null && fact("Confidence", percent(confidence)),
    measured("Area", area_mm2, "mm²") || measured("Volume", volume_ml, "mL") || fact("Share", percent(share)),
    measured("Mean", mean, image.units),
  ];
}

/** Lets the frame of a dropped file be chosen, and leads from a slice to its volume. */
export function frames(image) {
  if (isVolume(image)) return null;
  const volume = image.in_volume ?? image.volume;
  const set = (frame) => go(href(`image/${image.id.split(".")[0]}.${frame}`, { look: route.value.params.get("look") }));
  return [
    image.frames > 1 &&
      h(
        "label.frames",
        {},
        "Frame",
        h(Counter, { min: 0, max: image.frames - 1, value: image.frame, set }),
        `of ${image.frames}`,
      ),
    volume && link("Open the volume", href(`image/${volume}`, { slice: image.id }), { kind: "quiet" }),
  ];
}

export function details(image) {
  const hidden = ["digest", "volume", ...(isVolume(image) ? ["frame", "turn", "stamp"] : [])];
  const rows = Object.entries(image).filter(([key, value]) => value != null && !hidden.includes(key));
  const related = (key, value) =>
    h("a.link", { href: href("", { where: JSON.stringify({ [key]: [value] }) }) }, valueText(value));
  const shown = (key, value) =>
    ["label", "group", "patient", "study", "series"].includes(key)
      ? [value].flat().map((each, n) => [n > 0 && ", ", related(key, each)])
      : labelText(value);
  const list = h(
    "dl",
    {},
    rows.map(([key, value]) => [h("dt", {}, keyName(key)), h("dd", {}, shown(key, value))]),
  );
  return h("details.details", {}, h("summary.button.quiet", {}, "Details"), list);
}
