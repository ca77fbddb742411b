// The query beside one result, with the parts that matched in the same colours.

import { post } from "../api.js";
import { found } from "../cards.js";
import { h } from "../dom.js";
import { boxPath, fractions } from "../outline.js";
import { picture, shape } from "../picture.js";
import { among, drawnExample, exampleHref, judged, regionOutline, results, searchOf } from "../query.js";
import { go, href } from "../route.js";
import { fileName, percent, subject } from "../words.js";

const COLOURS = ["#62c9e8", "#ff8f70", "#8fdc7f", "#cf9bff", "#f5e663", "#ff8fc7", "#7f9cff", "#4fd8b8", "#d9b38c"];

export default async function view({ id, params }) {
  const search = searchOf(params);
  const [query, [hit], hits] = await Promise.all([
    drawnExample(search.like[0]),
    post("search", { ...among(search, [id]), outlines: true, explain: true }),
    results(search, { outlines: false }),
  ]);
  if (!hit) throw new Error("This image is not among the results of this search.");

  const parts = hit.parts.slice(0, COLOURS.length);
  // A mark is aligned tile by tile, and a tile's region is only the one that lies nearest.
  const tiled = hit.box && search.method !== "subtree";
  const path = (image, box, region) =>
    region && !tiled ? regionOutline(image.id, region.split(":")[1]) : boxPath(inset(fractions(box, image)));
  const drawn = (image, side) =>
    Promise.all(
      parts.map(async (part, n) =>
        shape(await path(image, part[`${side}box`], part[`${side}region`]), "part", tagged(n)),
      ),
    );
  const [ours, theirs] = await Promise.all([drawn(query.image, "query_"), drawn(hit, "")]);

  const rank = hits.findIndex((each) => each.id === id);
  const beside = (step) => rank >= 0 && hits[rank + step] && href(`compare/${hits[rank + step].id}`, {}, params);
  const isGood = search.like.some((example) => example.id === id);
  const back = (side) => href("search", side ? judged(search, hit, side) : {}, params);
  const button = (address, text) =>
    h("a.button", { href: address || null, "aria-disabled": `${!address}`, "data-key": text }, text);
  const element = h(
    "div.compare",
    { onpointermove: highlight, onfocusin: highlight },
    h(
      "header",
      {},
      button(back(), "All results"),
      h("h1", {}, rank < 0 ? "Result" : `Result ${rank + 1} of ${hits.length}`),
      h("span.hint", {}, "Score ", h("span.score", {}, hit.score.toFixed(2))),
      h("div.pager", {}, button(back("like"), isGood ? "Unmark" : "Good"), button(back("unlike"), "Bad")),
      h("div.pager", {}, button(beside(-1), "Previous"), button(beside(1), "Next")),
    ),
    side("Query", query.image, exampleHref(search.like[0]), [...query.shapes, ...ours.reverse()]),
    side("Result", hit, exampleHref(hit), [...found(hit), ...theirs.reverse()]),
    shares(hit, parts),
  );

  function highlight({ target }) {
    const chosen = target.closest("[data-part]")?.dataset.part;
    for (const each of element.querySelectorAll("[data-part]")) {
      each.classList.toggle("lit", each.dataset.part === chosen);
      each.classList.toggle("dim", chosen !== undefined && each.dataset.part !== chosen);
    }
  }

  const shortcuts = {
    ArrowLeft: () => beside(-1) && go(beside(-1)),
    ArrowRight: () => beside(1) && go(beside(1)),
    Escape: () => go(back()),
    "+": () => go(back("like")),
    "=": () => go(back("like")),
    "-": () => go(back("unlike")),
    o: () => element.classList.toggle("bare"),
  };
  return { title: `Comparing ${fileName(hit)}`, element, shortcuts };
}

/** So that boxes which share a side show both their colours. */
const inset = (box) =>
  box.map((edge, n) => edge + Math.min(0.003, (box[2 + (n % 2)] - box[n % 2]) / 4) * (n < 2 ? 1 : -1));

const tagged = (n) => ({ "data-part": n, style: { "--part": COLOURS[n] } });

function side(role, image, address, shapes) {
  const header = h(
    "header",
    {},
    h("h2", {}, role),
    h("strong", {}, fileName(image)),
    h("span.hint", {}, subject(image)),
    h("a.button.quiet", { href: address, "aria-label": `Open the ${role.toLowerCase()}` }, "Open"),
  );
  return h("section.panel", {}, header, picture(image, shapes));
}

function shares(hit, parts) {
  const rest = hit.parts.slice(parts.length);
  const share = (amount) => percent(hit.score ? amount / hit.score : 0);
  const items = parts.map((part, n) => h("li", { ...tagged(n), tabindex: 0 }, share(part.share)));
  const others = `and ${share(rest.reduce((sum, part) => sum + part.share, 0))} from ${rest.length} more`;
  return h(
    "footer.shares",
    {},
    h("span.hint", {}, "Matched parts, by their share of the score"),
    h("ol", {}, items),
    rest.length > 0 && h("span.hint", {}, others),
  );
}
