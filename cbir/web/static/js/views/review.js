// Found outlines, the least sure first. One key accepts, rejects or opens each for correction.

import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { get } from "../api.js";
import { awaited, busy, button, checkbox, empty, h, hint, link, useKeys, useTitle } from "../dom.js";
import { densest, pathOf } from "../grids.js";
import { Marked, shape } from "../picture.js";
import { useAnswer } from "../state/answers.js";
import { newName, useSetting } from "../state/kept.js";
import { go, href, remember } from "../state/route.js";
import { chosen, FindButton, Finding, ownerOf } from "../structures.js";
import { structureFacts } from "../viewer/facts.js";
import { lensControls, lookOf } from "../viewer/lens.js";
import { positionOf } from "../viewer/position.js";
import { judge, stampOf, useScan, useStructures, useVerdicts } from "../viewer/scan.js";
import { afterClick, sliceControls, Stage } from "../viewer/stage.js";
import { counted, fileName, percent, subject } from "../words.js";

const FETCHED = 200;
const QUEUED = 12;

export default function Review({ params }) {
  const { name, where } = chosen(params);
  const query = { name, where: { ...where, source: "found" }, order: "confidence", limit: FETCHED };
  const answer = useAnswer(["structures", query], (signal) => get("structures", query, signal));
  const verdicts = useVerdicts();
  const listed = answer.value?.structures ?? [];
  const queue = listed.filter((each) => !verdicts.has(stampOf(each)));
  const left = answer.value?.total - (listed.length - queue.length);
  const place = Math.max(
    0,
    queue.findIndex((each) => each.id === params.get("structure")),
  );
  const [current, next] = [queue[place], queue[place + 1]];
  const [scanned, outlines] = useOwner(current);
  useOwner(next);
  const [latest, setLatest] = useSetting("judged", null);
  useTitle("Review");

  // The verdict is on the outline that is on the screen, in the version that is drawn there.
  const shown =
    scanned.value &&
    outlines.structures.find((each) => each.id === current.id && each.source === "found" && !each.judged);
  const show = (structure) => remember({ structure: structure?.id, at: null });
  // Once an outline is on the screen, a newer list does not take it away.
  useLayoutEffect(() => void (current && params.get("structure") !== current.id && show(current)));
  const give = (verdict) => (event) => {
    if (!shown || event.repeat) return;
    judge(shown, verdict);
    setLatest({
      id: shown.id,
      image: ownerOf(shown).id,
      version: shown.version,
      name: shown.name,
      file: fileName(scanned.value.image),
      verdict,
    });
    show(next);
  };
  function correct() {
    const back = href("", { structure: next?.id, at: null }, params).slice(3);
    const kept = Object.fromEntries(["at", "plane", "look"].map((key) => [key, params.get(key)]));
    if (shown)
      go(
        href(`image/${scanned.value.image.id}`, {
          structure: shown.id,
          draw: newName(),
          review: back || "all",
          ...kept,
        }),
      );
  }
  function reverse() {
    const verdict = latest.verdict === "accept" ? "reject" : "accept";
    judge({ ...latest, version: latest.version.replace(/^\w+/, `${latest.verdict}ed`) }, verdict);
    setLatest({ ...latest, verdict });
  }
  useKeys({
    a: give("accept"),
    x: give("reject"),
    c: correct,
    ArrowRight: () => next && show(next),
    ArrowLeft: () => place > 0 && show(queue[place - 1]),
  });

  if (!answer.value) return awaited(answer, "Loading…");
  const all = link("All structures", href("structures", { name, where: params.get("where") }), { kind: "quiet" });
  const again = h(FindButton, { params, kind: !current && "primary" }, "Learn again");
  const undo =
    latest &&
    h(
      "p.latest.hint",
      {},
      `You ${latest.verdict}ed “${latest.name}” on ${latest.file}. `,
      h("button.link", { onClick: reverse }, latest.verdict === "accept" ? "Reject it instead" : "Accept it instead"),
    );
  if (!current && left > 0) return busy("Saving your verdicts…");
  if (!current) {
    const advice = h(
      "p",
      {},
      "Another round learns from what you accepted and corrected, and leaves those as they are.",
    );
    return empty("Nothing is left to review", advice, h("div.actions", {}, again, all), h(Finding), undo);
  }
  const failure = [scanned, outlines].find((each) => each.error);
  const picture = shown
    ? h(Outline, { scan: scanned.value, structure: shown, others: outlines.structures, params })
    : h("section.panel.image", {}, awaited(failure ?? {}, "Loading…"));
  const panel = h(
    "section.panel.review",
    {},
    h("header", {}, h("h2", {}, `${counted(left, "outline")} to review`), all),
    h(
      "div.subject",
      {},
      h("h1", {}, current.name),
      hint("Found by the outliner, so model-labelled"),
      h("div.facts", {}, structureFacts(scanned.value?.image ?? {}, shown ?? current)),
    ),
    h(
      "div.actions",
      {},
      button("Accept", give("accept"), { kind: "like", shortcut: "A", "aria-disabled": !shown }),
      button("Reject", give("reject"), { kind: "unlike", shortcut: "X", "aria-disabled": !shown }),
      button("Correct", correct, { shortcut: "C", "aria-disabled": !shown }),
    ),
    undo,
    h(
      "ol.queue",
      { "aria-label": "The least sure first" },
      queue
        .slice(Math.max(0, place - 3), Math.max(3, place) - 3 + QUEUED)
        .map((each) => queued(each, each === current, show)),
    ),
    h(Finding),
    h("footer", {}, again, hint("From your verdicts so far")),
  );
  return h("div.viewer.wide", { onClick: afterClick }, picture, panel);
}

const useOwner = (structure) => [
  useScan(structure && ownerOf(structure).id),
  useStructures(structure && ownerOf(structure).id),
];

const queued = (structure, current, show) =>
  h(
    "li",
    { key: structure.id, "data-id": structure.id },
    h(
      "button",
      {
        "aria-current": current,
        title: `${structure.name} on ${fileName(ownerOf(structure))}`,
        onClick: () => show(structure),
      },
      h(Marked, { image: ownerOf(structure), structure: structure.id, version: structure.version }),
      h("small", {}, percent(structure.confidence)),
    ),
  );

function Outline({ scan, structure, others, params }) {
  const start = useMemo(() => (scan.solid ? densest(structure.mask) : null), [structure.mask]);
  const [position, look] = [positionOf(scan, start, params), lookOf(params)];
  const [outlined, setOutlined] = useState(true);
  useKeys({ o: () => setOutlined(!outlined) });
  const shapes = (view) =>
    others.map((each) =>
      shape(pathOf(each.mask, view), each === structure ? "marked" : `structure faint ${each.source}`, {
        style: { "--part": each.colour },
      }),
    );
  const address = href(`image/${scan.image.id}`, { structure: structure.id });
  return h(
    "section.panel.image",
    { class: !outlined && "bare", "data-structure": structure.id },
    h(
      "header",
      {},
      h("strong", {}, fileName(scan.image)),
      hint(subject(scan.image)),
      link("Open", address, { kind: "quiet" }),
    ),
    h(Stage, {
      scan,
      position,
      look,
      shapes,
      label: "The outline. A accepts it, X rejects it, and C opens it for correction.",
    }),
    sliceControls(position),
    h("footer.end", {}, checkbox("Outlines", outlined, setOutlined), lensControls(look)),
  );
}
