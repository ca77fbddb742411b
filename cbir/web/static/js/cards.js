// Thumbnails, and grids of them that arrow keys move through.

import { h, keys } from "./dom.js";
import { boxPath, decode, fractions, trace } from "./outline.js";
import { picture, shape } from "./picture.js";
import { fileName, subject } from "./words.js";

/** Where a hit's structure is, if the search had a mark. */
export function found(hit) {
  if (hit.outline) return [shape(trace(decode(hit.outline)), "marked")];
  return hit.box ? [shape(boxPath(fractions(hit.box, hit)), "marked")] : [];
}

export function card(image, address, shapes = [], ...extras) {
  const title = subject(image);
  const caption = h(
    "div.caption",
    {},
    h("span.title", {}, title || fileName(image)),
    image.score != null && h("span.score", { title: "Score" }, image.score.toFixed(2)),
    title && h("span.file", {}, fileName(image)),
  );
  const link = h("a", { href: address, "data-key": image.id }, picture(image, shapes, { lazy: true }), caption);
  return h("li.card", { "data-id": image.id }, link, extras);
}

export function grid(cards, kind = "grid") {
  const move = (across, down) => (event) => {
    const columns = cards.filter((each) => each.offsetTop === cards[0].offsetTop).length;
    cards[cards.indexOf(event.target.closest(".card")) + across + down * columns]?.querySelector("a").focus();
    event.stopPropagation();
  };
  const arrows = { ArrowLeft: move(-1, 0), ArrowRight: move(1, 0), ArrowUp: move(0, -1), ArrowDown: move(0, 1) };
  return h(`ol.${kind}`, { onkeydown: keys(arrows) }, cards);
}
