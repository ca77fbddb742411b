// What the image view says of an image, a region or a box.

import { h } from "./dom.js";
import { pixels } from "./outline.js";
import { go, href } from "./route.js";
import { keyName, percent, valueText } from "./words.js";

const fact = (name, value) => h("span", {}, h("small", {}, name), value);

export function regionFacts(image, tree, region, isMarked) {
  const { area, diameter_mm, mean, contrast } = tree.properties;
  return [
    h(isMarked ? "strong.marked" : "strong.hovered", {}, region ? `Region ${region}` : "Whole image"),
    fact("Area", percent(area[region])),
    diameter_mm && fact("Diameter", `${valueText(Math.round(diameter_mm[region]))} mm`),
    fact("Mean", `${valueText(mean[region])} ${image.units ?? ""}`),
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

/** Lets the frame of a dropped file be chosen. */
export function frames(image) {
  if (image.path || image.frames < 2) return null;
  const onchange = ({ target }) =>
    target.reportValidity() && go(href(`image/${image.id.split(".")[0]}.${target.value}`));
  const input = h("input", {
    type: "number",
    required: true,
    min: 0,
    max: image.frames - 1,
    value: image.frame,
    onchange,
  });
  return h("label.frames", {}, "Frame", input, `of ${image.frames}`);
}

export function details(image) {
  const rows = Object.entries(image).filter(([key, value]) => value != null && key !== "digest");
  const related = (key, value) => href("", { where: JSON.stringify({ [key]: [value] }) });
  const shown = (key, value) =>
    ["label", "group", "patient", "study", "series"].includes(key)
      ? h("a.link", { href: related(key, value) }, valueText(value))
      : valueText(value);
  const list = h(
    "dl",
    {},
    rows.map(([key, value]) => [h("dt", {}, keyName(key)), h("dd", {}, shown(key, value))]),
  );
  return h("details.details", {}, h("summary.button.quiet", {}, "Details"), list);
}
