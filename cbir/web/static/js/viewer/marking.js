// The mark, which is a region, a box or a structure, and the panel of the graph in which it is moved.

import { useMemo, useState } from "preact/hooks";
import { button, h, hint, link, segments, useKeys } from "../dom.js";
import { boxPath, densest, fractions, pathOf, pixels, pointIn, valueAt } from "../grids.js";
import { start } from "../jobs.js";
import { shape } from "../picture.js";
import { isStored } from "../query.js";
import { newName } from "../state/kept.js";
import { change, go, href, numbersParam, remember, wholeParam } from "../state/route.js";
import { boxFacts, provenance, regionFacts, structureFacts } from "./facts.js";
import { Graph } from "./graph.js";
import { around, beneath, downToScale, withStructures } from "./layout.js";
import { judge } from "./scan.js";
import { Walker } from "./walker.js";

const NUDGE = 0.02;
/** A box is this many pixels of the regions' grid a side, or it could not be searched. */
const LEAST_SIDE = 5;

export function useMarking({ params, scan, tree, position, scale, structures, structure }) {
  const { image, solid } = scan;
  const { view } = position;
  const walker = useMemo(() => new Walker(tree), [tree]);
  const [pointer, setPointer] = useState(null);
  const given = !solid && numbersParam(params, "box", 4);
  const box = given ? fractions(given, image) : null;
  const number = wholeParam(params, "region");
  const region = !box && !structure && (!tree || tree.has(number)) ? number : null;
  // The pointer's place is kept, not its region, so that the region follows as slices go by.
  const hovered = Array.isArray(pointer) ? (tree?.at(pointIn(view, pointer), scale) ?? null) : pointer;
  const least = [tree?.labels.width, tree?.labels.height].map((side) =>
    solid ? NUDGE : Math.min(0.5, LEAST_SIDE / (side ?? 256)),
  );

  function mark({ region, box, structure }) {
    if (region && view && !tree.outline(region, view))
      position.moveTo(view.axis, tree.bestView(region, view.axis).level * position.shape[view.axis] - 0.5);
    if (structure && view) position.centreOn(densest(structure.mask).reverse());
    remember({ region, box: box && pixels(box, image).join(), structure: structure?.id });
  }
  function onClick(spot) {
    if (!tree) return;
    const point = pointIn(view, spot);
    walker.aim = valueAt(tree.labels, point);
    if (view) position.centreOn(point);
    mark({ region: tree.at(point, scale) });
  }
  // A box lies on one picture, so in a volume it opens its slice.
  const slice = view?.axis === scan.axis && scan.slices?.[position.at[scan.axis]];
  const onBox = !solid
    ? (drawn) => mark({ box: drawn })
    : slice && ((drawn) => go(href(`image/${slice}`, { box: pixels(drawn, image).join() })));

  const shapes = (each) => {
    const pointed = structures.find(({ id }) => id === hovered);
    const path = box
      ? boxPath(box)
      : structure
        ? pathOf(structure.mask, each)
        : tree && region !== null && tree.outline(region, each);
    const other = pointed
      ? pathOf(pointed.mask, each)
      : tree?.has(hovered) && hovered !== region && tree.outline(hovered, each);
    return [path && shape(path, "marked"), other && shape(other, "hovered")];
  };
  // The root is the whole image, and is searched as such.
  const example = { id: image.id, region: region || null, box: given || null, structure: structure?.id };
  return {
    region,
    box,
    structure,
    hovered,
    setPointer,
    mark,
    walker,
    least,
    slice,
    shapes,
    example,
    handlers: { onHover: setPointer, onClick, onBox, least },
  };
}

/** A box moved, or with its far corner moved, unless that would take it off the picture or shut it. */
function nudged(box, across, down, resize, least) {
  const [left, top, right, bottom] = box.map((edge, n) =>
    resize && n < 2 ? edge : edge + NUDGE * (n % 2 ? down : across),
  );
  const fits = Math.min(left, top, 1 - right, 1 - bottom, right - left - least[0], bottom - top - least[1]) >= 0;
  return fits ? [left, top, right, bottom] : box;
}

export function GraphPanel({ params, scan, tree, structures, shownScale, marking }) {
  const { region, box, structure, hovered, setPointer, mark, walker, least } = marking;
  const { image, solid } = scan;
  const marked = structure?.id ?? region;
  const wholeTree = params.has("tree") || marked === null;
  const layout = useMemo(() => {
    const plain = wholeTree
      ? downToScale(tree, shownScale, region)
      : structure
        ? beneath(tree, structure)
        : around(tree, region);
    return withStructures(tree, plain, structure && !wholeTree ? [structure] : structures, marked);
  }, [tree, wholeTree, wholeTree && shownScale, marked, structures]);

  function step(kind, direction = 1) {
    const next = walker[kind](region ?? 0, direction);
    if (next !== undefined) mark({ region: next });
  }
  const arrow = (across, down) => (event) => {
    if (box) mark({ box: nudged(box, across, down, event.shiftKey, least) });
    else if (down) step(down < 0 ? "father" : "son");
    else step(event.shiftKey ? "brother" : "neighbor", across);
  };
  useKeys({
    ...(!solid && { ArrowUp: arrow(0, -1), ArrowDown: arrow(0, 1) }),
    ArrowLeft: arrow(-1, 0),
    ArrowRight: arrow(1, 0),
    f: () => step("father"),
    s: () => step("son"),
    b: () => solid || mark({ box: box ?? (region ? tree.boxes[region] : [0.35, 0.35, 0.65, 0.65]) }),
    Escape: () => mark({}),
  });

  const from = region ?? 0;
  const stepper = (kind, text, shortcut, possible) =>
    button(text, () => step(kind), { shortcut, "aria-disabled": !possible });
  const steps = [
    stepper("father", "Father", solid ? "F" : "↑", from),
    stepper("son", "Son", solid ? "S" : "↓", tree.sons[from].length),
    stepper("neighbor", "Neighbour", "→", tree.neighbors[from].length),
    stepper("brother", "Brother", "⇧→", from && tree.sons[tree.parent[from]].length > 1),
  ];
  const described = hovered ?? marked;
  const told = structures.find(({ id }) => id === described);
  const advice = `Click a region${solid ? "" : ", or drag a box,"} to find it in other ${solid ? "volumes" : "images"}.`;
  let facts = box ? boxFacts(image, box) : hint(advice);
  if (told) facts = [h("strong.marked", {}, told.name), h("small", {}, provenance(told)), structureFacts(image, told)];
  else if (tree.has(described)) facts = regionFacts(image, tree, described, described === region);

  const modes = [
    [false, "Family", { disabled: marked === null }],
    [true, "Tree"],
  ];
  const cypher = href("cypher", { recipe: "subtree", about: `${image.id}:${from}` });
  const onClick = (id) =>
    mark(tree.has(id) ? { region: id } : { structure: structures.find((each) => each.id === id) });
  return h(
    "section.panel.regions",
    {},
    h(
      "header",
      {},
      h("h2", {}, "Region graph"),
      isStored(image.id) && link("Cypher", cypher, { kind: "quiet", title: "Ask the cookbook's questions about this" }),
      segments(modes, wholeTree, (whole) => remember({ tree: whole ? 1 : null })),
    ),
    h(Graph, { scan, tree, layout, structures, marked, hovered, onHover: setPointer, onClick }),
    h(
      "div.legend",
      {},
      h("span.son", {}, "SON"),
      h("span.neighbor", {}, "NEIGHBOR"),
      layout.covers.length > 0 && h("span.covers", {}, "COVERS"),
      h("span.note", {}, layout.note),
    ),
    h("div.readout", { "aria-live": "polite" }, facts),
    h(
      "footer",
      {},
      structure ? structureActions(structure) : steps,
      button("Clear", () => mark({}), { kind: "quiet clear", "aria-disabled": marked === null && !box }),
    ),
  );
}

function structureActions(structure) {
  const { name, source, judged, id } = structure;
  const open = source === "found" && !judged;
  function findEverywhere() {
    start("segmenting", { names: [name] });
    go(href("structures", { name }));
  }
  const remove = () =>
    confirm(`Delete this outline of “${name}”? It cannot be brought back.`) && judge(structure, "delete");
  return [
    open
      ? button("Accept", () => judge(structure, "accept"), { kind: "primary" })
      : button("Find it everywhere", findEverywhere, { kind: "primary" }),
    button("Correct", () => change({ draw: newName(), structure: id })),
    open
      ? button("Reject", () => judge(structure, "reject"))
      : button("Delete", remove, { "aria-disabled": Boolean(judged) }),
  ];
}
