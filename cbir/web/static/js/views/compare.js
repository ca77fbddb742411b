// The query beside one result, with the parts that matched in the same colours.

import { useState } from "preact/hooks";
import { get, imagePath, post } from "../api.js";
import { cutOf, others, tags } from "../cards.js";
import { awaited, button, h, hint, link, useKeys, useTitle } from "../dom.js";
import { boxPath, decode, fractions, trace } from "../grids.js";
import { COLOURS, Marked, Picture, shape } from "../picture.js";
import { among, exampleHref, judged, searchOf, useResults, verdictOf } from "../query.js";
import { useAnswer } from "../state/answers.js";
import { settled } from "../state/live.js";
import { go, href, numbersParam, route } from "../state/route.js";
import { decimals, fileName, isVolume, percent, subject } from "../words.js";

/** The order holds still while results are judged: `ranked` counts the good and bad examples that made it. */
function rankedSearch(params) {
  const counts = numbersParam(params, "ranked", 2) ?? [Infinity, Infinity];
  const kept = {
    like: params.getAll("like").slice(0, counts[0] || 1),
    unlike: params.getAll("unlike").slice(0, counts[1]),
  };
  return searchOf(new URLSearchParams(href("", kept, params).slice(3)));
}

export default function Compare({ id, params }) {
  const search = rankedSearch(params);
  const results = useResults(search);
  const hits = results.value?.hits ?? [];
  const answer = useAnswer(["compare", id, search], (signal) => compared(search, id, signal), { follows: settled });
  const [bare, setBare] = useState(false);
  const rank = hits.findIndex((each) => each.id === id);
  const hit = answer.value?.hit ?? hits[rank];
  useTitle(hit ? `Comparing ${fileName(hit)}` : "Comparing");

  const list = (changes) => href("search", { ...changes, ranked: null, at: id }, route.value.params);
  const beside = (step, changes = {}) =>
    rank >= 0 && hits[rank + step] && href(`compare/${hits[rank + step].id}`, changes, route.value.params);
  const verdict = verdictOf(params, id);
  const judge = (side) => () => {
    if (!hit) return;
    const changes = {
      ...judged(params, hit, verdict === side ? null : side),
      ranked: `${search.like.length},${search.unlike.length}`,
    };
    if (verdict === side) go(href(`compare/${id}`, changes, params));
    else go(beside(1, changes) || list(changes));
  };
  useKeys({
    ArrowLeft: () => beside(-1) && go(beside(-1)),
    ArrowRight: () => beside(1) && go(beside(1)),
    Escape: () => go(list()),
    "+": judge("like"),
    "=": judge("like"),
    "-": judge("unlike"),
    o: () => setBare(!bare),
  });

  const pressed = (side, text) => button(text, judge(side), { kind: side, "aria-pressed": verdict === side });
  const header = h(
    "header",
    {},
    link("All results", list()),
    h("h1", {}, rank < 0 ? "Result" : `Result ${rank + 1} of ${hits.length}${results.value.more ? " or more" : ""}`),
    hint(
      hit && [
        "Score ",
        h("span.score", {}, hit.score.toFixed(decimals([hit, ...hits]))),
        `, confidence ${percent(hit.confidence)}`,
      ],
    ),
    h("div.pager", {}, pressed("like", "Good"), pressed("unlike", "Bad")),
    h("div.pager", {}, link("Previous", beside(-1)), link("Next", beside(1))),
  );
  const shown = answer.error ? null : answer.last;
  const body = shown
    ? h(Pair, { ...shown, key: shown.hit.id, example: search.like[0] })
    : awaited(answer, "Comparing…");
  return h("div.compare", { class: bare && "bare", "aria-busy": answer.busy }, header, body);
}

async function compared(search, id, signal) {
  const [query, image] = await Promise.all(
    [search.like[0].id, id].map((each) => get(imagePath(each), {}, signal).catch(absent(each === id))),
  );
  const [hit] = image
    ? await post("search", { ...among(search, [image]), outlines: true, explain: true, patients: true }, signal)
    : [];
  if (!hit) throw new Error("This image is not among the results of this search.");
  const paired = hit.parts.some((part) => part.slice != null);
  const parts = paired ? spread(hit.parts) : hit.parts.slice(0, COLOURS.length);
  // A mark is aligned tile by tile, and a tile's region is only the one that lies nearest.
  const tiled = hit.box && [null, "default"].includes(search.method);
  async function pathOf(owner, part, side) {
    const [outline, box, region] = ["outline", "box", "region"].map((name) => part[side + name]);
    if (outline) return trace(decode(outline));
    if (isVolume(owner)) return null;
    if (!region || tiled) return boxPath(inset(fractions(box, owner)));
    return trace(decode(await get(`${imagePath(owner.id)}/regions/${region.split(":")[1]}`, {}, signal)));
  }
  const paths = (owner, side) => Promise.all(parts.map((part) => pathOf(owner, part, side)));
  const [ours, theirs] = await Promise.all([paths(query, "query_"), paths(hit, "")]);
  return { query, hit, parts, paired, ours, theirs };
}

const absent = (allowed) => (error) => (allowed && error.status === 404 ? null : Promise.reject(error));

/** A few of the pairs of slices, from one end to the other. */
const spread = (parts, count = Math.min(parts.length, COLOURS.length)) =>
  Array.from({ length: count }, (_, n) => parts[Math.floor(((n + 0.5) * parts.length) / count)]);

/** So that boxes which share a side show both their colours. */
const inset = (box) =>
  box.map((edge, n) => edge + Math.min(0.003, (box[2 + (n % 2)] - box[n % 2]) / 4) * (n < 2 ? 1 : -1));

/** The slice that a box of one voxel's thickness stands for. */
function sliceCut(box, plane) {
  const axis = [0, 1, 2].find((each) => box[each] === plane && box[each + 3] === plane + 1);
  return { plane, axis };
}

function Pair({ query, hit, parts, paired, ours, theirs, example }) {
  const [lit, setLit] = useState(null);
  const pair = paired && parts[lit ?? parts.length >> 1];
  // A specimen meets several others. Its map is drawn once, in the colour of its weightiest pair.
  const drawn = (paths) =>
    paths
      .map((path, n) => {
        if (!path || paths.indexOf(path) !== n) return null;
        const state = lit === null ? "" : paths[lit] === path ? "lit" : "dim";
        const style = { "--part": COLOURS[state === "lit" ? lit : n] };
        return shape(path, `part ${state} ${parts[n].outline ? "map" : ""}`, {
          style,
          onPointerEnter: () => setLit(n),
          onPointerLeave: () => setLit(null),
        });
      })
      .reverse();
  const first = pair
    ? h(Picture, { image: query, cut: sliceCut(pair.query_box, pair.query_slice) })
    : h(Marked, { ...example, image: query }, drawn(ours));
  const cut = pair ? sliceCut(pair.box, pair.slice) : cutOf(hit);
  const second = h(Picture, { image: hit, cut, map: hit.outline, box: hit.box }, others(hit), drawn(theirs));

  const rest = hit.parts.slice(parts.length);
  const share = (amount) => percent(hit.score ? amount / hit.score : 0);
  const chip = (part, n) =>
    h(
      "li",
      {
        class: paired ? part !== pair && "dim" : lit !== null && lit !== n && "dim",
        style: { "--part": paired ? "var(--accent)" : COLOURS[n] },
        tabindex: 0,
        onPointerEnter: () => setLit(n),
        onFocus: () => setLit(n),
        onPointerLeave: () => paired || setLit(null),
      },
      paired
        ? `${part.query_slice + 1} with ${part.slice + 1}`
        : [part.name && h("strong", {}, part.name), share(part.share), part.reason && hint(part.reason)],
    );
  return [
    side("Query", query, exampleHref(example), first),
    side("Result", hit, exampleHref({ id: hit.id, box: hit.box }), second),
    h(
      "footer.shares",
      {},
      hint(
        paired
          ? `Slices that were paired: ${parts.length} of ${hit.parts.length}`
          : "Matched parts, by their share of the score",
      ),
      h("ol", {}, parts.map(chip)),
      !paired &&
        rest.length > 0 &&
        hint(`and ${share(rest.reduce((sum, part) => sum + part.share, 0))} from ${rest.length} more`),
    ),
  ];
}

function side(role, image, address, picture) {
  const open = link("Open", address, { kind: "quiet", "aria-label": `Open the ${role.toLowerCase()}` });
  const header = h(
    "header",
    {},
    h("h2", {}, role),
    h("strong", {}, fileName(image)),
    hint(subject(image)),
    tags(image),
    open,
  );
  return h("section.panel", {}, header, picture);
}
