// Thumbnails, grids of them that arrow keys move through, and pages of those.

import { Counter, h, keys, link } from "./dom.js";
import { boxPath, fractions } from "./grids.js";
import { Picture, shape } from "./picture.js";
import { changed, go, wholeParam } from "./state/route.js";
import { counted, fileName, isVolume, number, percent, subject } from "./words.js";

const SURE = 0.5;

/** A volume that was found shows the middle of the slices that matched. */
export const cutOf = ({ slices }) => (Array.isArray(slices) ? { plane: (slices[0] + slices[1]) >> 1 } : undefined);

export function tags(image) {
  const { slices, confidence, instances } = image;
  const extent = Array.isArray(slices) ? `Slices ${slices[0] + 1}–${slices[1]}` : slices && counted(slices, "slice");
  return [
    image.same_patient && h("span.tag.same", {}, "Same patient"),
    confidence < SURE && h("span.tag.chance", { title: `Confidence ${percent(confidence)}` }, "May be chance"),
    instances?.length > 1 && h("span.tag", {}, `${instances.length} places`),
    isVolume(image) && extent && h("span.tag.extent", {}, extent),
    image.left_path && h("span.tag", {}, "Left its path"),
  ];
}

/** `digits` are those of a hit's score. */
export function card(image, address, { digits = 2, ...attributes } = {}, ...extras) {
  const title = subject(image);
  const caption = h(
    "div.caption",
    {},
    h("span.title", {}, title || fileName(image)),
    image.score != null &&
      h("span.score", { title: `Score. Confidence ${percent(image.confidence)}` }, image.score.toFixed(digits)),
    title && h("span.file", {}, fileName(image)),
  );
  const picture = h(Picture, { image, cut: cutOf(image), map: image.outline, box: image.box }, others(image));
  return h(
    "li.card",
    { key: image.id, "data-id": image.id, class: image.confidence < SURE && "chance", ...attributes },
    h("a", { href: address }, picture, h("div.tags", {}, tags(image)), caption),
    extras,
  );
}

export function grid(cards, kind = "grid") {
  const move = (across, down) => (event) => {
    const all = [...event.currentTarget.children];
    const columns = all.filter((each) => each.offsetTop === all[0].offsetTop).length;
    all[all.indexOf(event.target.closest(".card")) + across + down * columns]?.querySelector("a").focus();
  };
  const arrows = { ArrowLeft: move(-1, 0), ArrowRight: move(1, 0), ArrowUp: move(0, -1), ArrowDown: move(0, 1) };
  return h(`ol.${kind}`, { onKeyDown: keys(arrows) }, cards);
}

export const pageOf = (params) => wholeParam(params, "page") || 1;

export function pager(page, pages) {
  if (pages < 2) return null;
  const turn = (to, text) => link(text, to >= 1 && to <= pages && changed({ page: to }));
  const field = h(Counter, {
    min: 1,
    max: pages,
    value: page,
    "aria-label": "Page",
    set: (to) => go(changed({ page: to })),
  });
  return h("div.pager", {}, turn(page - 1, "Previous"), field, `of ${number(pages)}`, turn(page + 1, "Next"));
}

/** The further places where a hit has the marked structure. */
export const others = (hit) =>
  hit.box?.length === 4 && hit.instances?.slice(1).map((each) => shape(boxPath(fractions(each.box, hit)), "instance"));
