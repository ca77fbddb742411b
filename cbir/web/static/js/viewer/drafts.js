// Outlines that are being drawn. Each stroke is kept in the browser at once, so neither a reload nor a closed tab loses
// it, and every tab sees it. Saving hands the draft to the outbox, which gives it back if it is refused.

import { shapeOf } from "../grids.js";
import { settings, useShelf, work } from "../state/kept.js";
import { send } from "../state/outbox.js";

const MOST_STEPS = 100;
/** By draft: the states before and after the present one. */
const histories = new Map();

export const useDrafts = () => useShelf(work).all("draft:");

export const storedDraft = (key) => work.get(`draft:${key}`);

/** An empty draft, or one that corrects a structure. Nothing is kept of it until it is changed. */
export function freshDraft(key, scan, structure) {
  const { width, height, depth } = scan.grid;
  const blank = { width, height, depth, values: [0], lengths: [shapeOf(scan.grid).reduce((a, b) => a * b)] };
  const { path, frame, volume, id, stamp } = scan.image;
  return {
    key,
    image: { id, path: path.split(/[\\/]/).pop(), frame, volume, stamp },
    name: structure?.name ?? settings.get("name") ?? "",
    outline: structure?.outline ?? blank,
    /** The slices on which it was drawn, from which it can be carried. */
    levels: [],
    carried: structure?.source === "drawn" && structure.model_labelled,
    replaces: structure?.id,
    version: structure?.version,
  };
}

export const historyOf = (key) => histories.get(key) ?? histories.set(key, { before: [], after: [] }).get(key);

export const store = (draft) => work.set(`draft:${draft.key}`, draft);

/** A change that can be undone. */
export function edit(draft, changes) {
  const history = historyOf(draft.key);
  Object.assign(history, { before: [...history.before.slice(-MOST_STEPS), draft], after: [] });
  store({ ...draft, ...changes });
}

export function travel(draft, from, to) {
  const history = historyOf(draft.key);
  if (!history[from].length) return;
  const { outline, levels, carried } = history[from].pop();
  history[to].push(draft);
  store({ ...draft, outline, levels, carried });
}

export const discard = (draft) => work.set(`draft:${draft.key}`);

/** Whether saving would take the place of an outline that the draft was not made from. */
export const overwrites = (draft, namesake) =>
  Boolean(namesake) &&
  (namesake.id === draft.replaces ? namesake.version !== draft.version : namesake.source !== "found");

/** `namesake` is the image's structure of that name, as far as this tab knows. The server refuses any other. */
export function save(draft, namesake) {
  const { outline, ...rest } = draft;
  const name = draft.name.trim();
  const body = {
    id: draft.image.id,
    stamp: draft.refusal ? null : draft.image.stamp,
    name,
    outline,
    carried: draft.carried,
    replaces: namesake?.id,
    version: namesake?.version,
  };
  const stamp = namesake?.source === "found" ? `${namesake.id} ${namesake.version}` : undefined;
  send({
    path: "structures",
    body,
    draft: rest,
    stamp,
    verdict: "correct",
    subject: `${draft.image.id} ${name}`,
    what: `Saving “${name}”`,
  });
  discard(draft);
  settings.set("name", name);
}
