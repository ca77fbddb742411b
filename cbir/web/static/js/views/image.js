// One picture or volume: its regions at any scale, its structures, its graph, and what is like it or like a part of it.

import { useMemo, useState } from "preact/hooks";
import { awaited, button, checkbox, h, hint, link, useKeys, useTitle } from "../dom.js";
import { decode, densest, pathOf, within } from "../grids.js";
import { shape } from "../picture.js";
import { isStored, useImage } from "../query.js";
import { newName } from "../state/kept.js";
import { useWaiting } from "../state/outbox.js";
import { change, href, remember, wholeParam } from "../state/route.js";
import { useDrafts } from "../viewer/drafts.js";
import { DrawingPanel, useDrawing } from "../viewer/drawing.js";
import { details, frames, provenance } from "../viewer/facts.js";
import { lensControls, lookOf } from "../viewer/lens.js";
import { GraphPanel, useMarking } from "../viewer/marking.js";
import { positionOf } from "../viewer/position.js";
import { useScan, useStructures, useTree } from "../viewer/scan.js";
import { Similar } from "../viewer/similar.js";
import { afterClick, sliceControls, Stage, toStage } from "../viewer/stage.js";
import { counted, fileName, subject } from "../words.js";

const FIRST_REGIONS = 12;
const LABEL = "The image. Arrow keys step through its regions or its slices, and Enter opens all results.";

export default function Image({ id, params }) {
  const [scanned, regions] = [useScan(id), useTree(id)];
  const scan = scanned.error ? null : scanned.last;
  // A picture waits for its regions. A volume's take longer, so its slices are shown first.
  const tree = regions.last?.id === scan?.image.id ? regions.last : undefined;
  useTitle(scan ? fileName(scan.image) : "Image");
  if (!scan) return awaited(scanned, "Loading…", link("Back to the collection", "#/"));
  if (!regions.last && !regions.error && !scan.solid) return awaited(regions, "Loading…");
  return h(Viewer, { params, scan, tree, regions, busy: scanned.busy });
}

function Viewer({ params, scan, tree, regions, busy }) {
  const image = useImage(isStored(scan.image.id) && scan.image.id).value ?? scan.image;
  const listed = useStructures(image.id);
  const { structures } = listed;
  const structure = structures.find(({ id, name }) => [id, name].includes(params.get("structure")));
  const [outlined, setOutlined] = useState(true);

  // A link to a structure or a 3-D region opens at the slices that hold most of it.
  const linked = scan.solid && !params.has("at") && (structure?.id ?? wholeParam(params, "region"));
  const start = useMemo(
    () =>
      !linked
        ? null
        : structure
          ? densest(structure.mask)
          : tree?.has(linked)
            ? [0, 1, 2].map((axis) => tree.bestView(linked, axis).level)
            : null,
    [linked, tree],
  );
  const position = positionOf(scan, start, params);
  const last = tree ? tree.scales.length - 1 : 0;
  const scale = wholeParam(params, "scale") === null ? null : Math.min(wholeParam(params, "scale"), last);
  const firstScale = useMemo(() => tree?.scaleWith(FIRST_REGIONS) ?? 0, [tree]);
  const shownScale = scale ?? firstScale;
  const setScale = (wanted) => remember({ scale: within(wanted, 0, last) });

  const shared = { params, scan, tree, position, scale, structures, structure };
  const marking = useMarking(shared);
  const drawing = useDrawing({ ...shared, loaded: Boolean(listed.value) });
  const draw = () => isStored(image.id) && !drawing && change({ draw: newName(), structure: null });
  useKeys({
    ",": () => setScale(shownScale - 1),
    ".": () => setScale(shownScale + 1),
    o: () => setOutlined(!outlined),
    d: draw,
  });

  const waiting = useWaiting().filter((write) => write.draft?.image.id === image.id);
  const saving = useMemo(
    () => waiting.map(({ body }) => ({ name: body.name, mask: decode(body.outline) })),
    [waiting.map(({ key }) => key).join()],
  );
  const shapes = (view) => [
    tree &&
      shownScale > 0 &&
      (!drawing || drawing.tool === "regions") &&
      shape(tree.borders(shownScale, view), "borders"),
    structures.map(
      (each) =>
        each !== structure &&
        shape(pathOf(each.mask, view), `structure ${each.judged ? "" : each.source}`, {
          style: { "--part": each.colour },
        }),
    ),
    saving.map((each) => shape(pathOf(each.mask, view), "marked")),
    (drawing ?? marking).shapes(view),
  ];

  const look = lookOf(params);
  const slider = { type: "range", id: "scale", max: last, value: shownScale, disabled: !tree, onPointerUp: toStage };
  const picture = h(
    "section.panel.image",
    { class: !outlined && "bare" },
    h("header", {}, h("h1", {}, fileName(image)), hint(subject(image)), frames(image), details(image)),
    h(Stage, { scan, position, look, shapes, label: LABEL, ...(drawing ?? marking).handlers }),
    isStored(image.id) && !drawing && h(Outlines, { image, listed, structure, saving, marking, draw }),
    sliceControls(
      position,
      marking.slice &&
        !drawing &&
        link("Open", href(`image/${marking.slice}`), { kind: "quiet", "aria-label": "Open this slice" }),
    ),
    h(
      "footer",
      {},
      h("label", { for: "scale" }, "Scale"),
      h("input", { ...slider, onInput: ({ target }) => setScale(target.valueAsNumber) }),
      h("output.scale", { for: "scale" }, tree && counted(tree.partition(shownScale).size, "region")),
      h(
        "div.segments",
        {},
        h(
          "button",
          {
            "aria-pressed": scale === null,
            title: "A click picks the likeliest region, at any scale",
            onClick: () => remember({ scale: scale === null ? shownScale : null }),
          },
          "Auto",
        ),
      ),
      checkbox("Outlines", outlined, setOutlined),
      lensControls(look),
    ),
  );
  const beside = drawing
    ? h(DrawingPanel, drawing)
    : [
        tree
          ? h(GraphPanel, { ...shared, shownScale, marking })
          : h("section.panel.regions", {}, awaited(regions, "Finding regions…")),
        h(Similar, { example: marking.example, solid: scan.solid }),
      ];
  return h("div.viewer", { class: drawing && "wide", "aria-busy": busy, onClick: afterClick }, picture, beside);
}

/** The image's structures, those that are on their way or unsaved, and the way to a new one. */
function Outlines({ image, listed, structure, saving, marking, draw }) {
  const unsaved = useDrafts().filter((draft) => draft.image.id === image.id);
  const chip = (each) =>
    h(
      "button.chip",
      {
        key: each.id,
        class: !each.judged && each.source,
        style: { "--part": each.colour },
        title: provenance(each),
        "aria-pressed": each === structure,
        onClick: () => marking.mark({ structure: each === structure ? undefined : each }),
        onPointerEnter: () => marking.setPointer(each.id),
        onPointerLeave: () => marking.setPointer(null),
      },
      each.name,
    );
  return h(
    "footer.outlines",
    {},
    button("Draw", draw, { shortcut: "D" }),
    listed.structures.map(chip),
    saving.map(({ name }) => h("span.chip", {}, `${name}, saving…`)),
    unsaved.map(({ key, name }) =>
      h(
        "button.chip.unsaved",
        { onClick: () => change({ draw: key, structure: null }) },
        `${name || "Outline"}, unsaved`,
      ),
    ),
    listed.error && h("button.link", { onClick: listed.retry }, "The structures did not arrive. Try again"),
    listed.value?.length === 0 &&
      !saving.length &&
      !unsaved.length &&
      hint("Outline a structure here, and have it found everywhere else."),
  );
}
