// Drawing an outline: from regions, a box or a brush.

import { useMemo, useRef, useState } from "preact/hooks";
import { post } from "../api.js";
import { button, h, hint, segments, useKeys } from "../dom.js";
import { decode, encode, pathOf, pointIn, within } from "../grids.js";
import { shape } from "../picture.js";
import { notify, useRedraw } from "../state/cell.js";
import { useSetting } from "../state/kept.js";
import { go, href, remember, route } from "../state/route.js";
import { useNames } from "../structures.js";
import * as drafts from "./drafts.js";
import { copyOf, fillHoles, paintBox, paintRegion, paintStroke } from "./painting.js";
import { toStage } from "./stage.js";

const TOOLS = {
  regions: [
    "Regions",
    "G",
    "Click a region to add it, and Alt-click to take it away. The Scale slider offers finer ones.",
  ],
  box: ["Box", "X", "Drag a box to add it, and with Alt to take it away."],
  brush: ["Brush", "P", "Paint to add, and with Alt to rub out. Draw round a large structure, then fill it."],
};
const SIZES = { min: 1, max: 60 };

/** What the stage needs while the address names a draft, and else null. */
export function useDrawing({ params, scan, tree, position, scale, structures, loaded }) {
  const key = params.get("draw");
  const kept = drafts.useDrafts().find((each) => each.key === key && each.image.id === scan.image.id);
  const corrected = structures.find((each) => each.id === params.get("structure"));
  const fresh = useMemo(
    () => key && scan.image.path && drafts.freshDraft(key, scan, corrected),
    [key, scan, corrected?.version],
  );
  const draft = kept ?? ((loaded || !params.has("structure")) && fresh);
  const settled = useMemo(() => draft && decode(draft.outline), [draft?.outline]);
  const [tool, setTool] = useSetting("tool", "regions");
  const [size, setSize] = useSetting("brush", 12);
  const [erasing, setErasing] = useState(false);
  const [carrying, setCarrying] = useState(false);
  const [spot, setSpot] = useState(null);
  const [stroke, redraw] = [useRef(null), useRedraw()];
  if (!draft) return null;

  const { view } = position;
  const now = () => drafts.storedDraft(key) ?? draft;
  const level = view?.axis === scan.axis ? position.at?.[scan.axis] : undefined;
  const valueOf = (event) => (event.altKey === erasing ? 1 : 0);
  const radii = scan.size(view).map((side, _, sides) => (size / 1000) * (Math.max(...sides) / side));
  // The other two planes are put through the spot where something was drawn.
  const commit = (mask, onSlice, at) => {
    if (view && at) position.centreOn(pointIn(view, at));
    const levels = onSlice && level !== undefined ? [...new Set([...now().levels, level])] : now().levels;
    drafts.edit(now(), { outline: encode(mask), levels });
  };
  function apply(onSlice, at, work) {
    const mask = copyOf(settled);
    work(mask);
    commit(mask, onSlice, at);
  }
  function onStroke(to, event) {
    if (!to) {
      if (stroke.current) commit(stroke.current.mask, true, stroke.current.from);
      stroke.current = null;
      return;
    }
    const { mask, from } = stroke.current ?? { mask: copyOf(settled), from: to };
    paintStroke(mask, view, from, to, radii, valueOf(event));
    // Paths are remembered by their grids, so a changed one must be another object.
    stroke.current = { mask: { ...mask }, from: to };
    redraw();
  }
  async function carry() {
    const { outline, levels } = now();
    setCarrying(true);
    try {
      const from = levels.length ? levels : [position.at[scan.axis]];
      const whole = await post("structures/carry", { id: scan.image.id, outline, levels: from });
      if (whole.values.includes(1)) drafts.edit(now(), { outline: whole, levels: from, carried: true });
      else notify("Draw the structure on one slice first.");
    } catch (error) {
      notify(`The outline was not carried. ${error.message}`);
    }
    setCarrying(false);
  }

  const pointed = tool === "regions" && spot && tree ? tree.at(pointIn(view, spot), scale) : null;
  const handlers = {
    regions: {
      onClick(at, event) {
        const region = tree?.at(pointIn(view, at), scale);
        if (region) apply(false, at, (mask) => paintRegion(mask, tree, region, valueOf(event)));
      },
    },
    box: {
      onBox: (box, event) =>
        apply(true, [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2], (mask) =>
          paintBox(mask, view, box, valueOf(event)),
        ),
    },
    brush: { onStroke },
  };
  const shapes = (each) => [
    shape(pathOf(stroke.current?.mask ?? settled, each), "marked draft"),
    pointed > 0 && shape(tree.outline(pointed, each), "hovered"),
    tool === "brush" &&
      spot &&
      each === view &&
      h("ellipse.brush", { cx: spot[0], cy: spot[1], rx: radii[0], ry: radii[1] }),
  ];
  const fill = () => apply(false, null, (mask) => fillHoles(mask, view));
  const namesake = structures.find((each) => each.name === draft.name.trim());
  const controls = { tool, setTool, size, setSize, erasing, setErasing, carrying, carry, fill };
  return {
    draft,
    namesake,
    solid: scan.solid,
    shapes,
    handlers: { onHover: setSpot, ...(!carrying && handlers[tool]) },
    ...controls,
  };
}

/** Back to the review from which a correction was begun, or else to the picture. */
function leave(changes = {}) {
  const { params } = route.value;
  if (params.has("review")) go(href("review", {}, params.get("review")));
  else remember({ draw: null, ...changes });
}

export function DrawingPanel({
  draft,
  namesake,
  solid,
  tool,
  setTool,
  size,
  setSize,
  erasing,
  setErasing,
  carrying,
  carry,
  fill,
}) {
  const names = useNames().value ?? [];
  const field = useRef();
  const history = drafts.historyOf(draft.key);
  const isEmpty = !draft.outline.values.includes(1);
  const undo = () => carrying || drafts.travel(draft, "before", "after");
  const redo = () => carrying || drafts.travel(draft, "after", "before");
  const resize = (factor) => () =>
    setSize(within(Math.round(size * factor + Math.sign(factor - 1)), SIZES.min, SIZES.max));
  function save(event) {
    event.preventDefault();
    if (carrying || !field.current.reportValidity()) return;
    // The last letters may have been typed since the panel was drawn.
    const name = field.current.value.trim();
    if (isEmpty && !confirm(`Nothing is drawn. Store that there is no “${name}” here?`)) return;
    drafts.save({ ...draft, name }, namesake?.name === name ? namesake : undefined);
    leave({ structure: name });
    toStage();
  }
  function discard() {
    if (drafts.storedDraft(draft.key) && !isEmpty && !confirm("Discard this drawing? It cannot be brought back."))
      return;
    drafts.discard(draft);
    leave();
  }
  useKeys({
    ...Object.fromEntries(Object.entries(TOOLS).map(([name, [, key]]) => [key.toLowerCase(), () => setTool(name)])),
    "^z": (event) => (event.shiftKey ? redo() : undo()),
    "^y": redo,
    "[": resize(0.8),
    "]": resize(1.25),
    e: () => setErasing(!erasing),
    f: () => carrying || fill(),
    c: () => solid && !carrying && carry(),
    Enter: save,
    Escape: () => leave(),
  });

  const slider = {
    type: "range",
    ...SIZES,
    value: size,
    onInput: ({ target }) => setSize(target.valueAsNumber),
    onPointerUp: toStage,
  };
  const name = h("input", {
    type: "text",
    ref: field,
    list: "names",
    required: true,
    pattern: ".*\\S.*",
    placeholder: "left ventricle",
    autocomplete: "off",
    value: draft.name,
    onInput: ({ target }) => drafts.store({ ...draft, name: target.value }),
  });
  const replacing = drafts.overwrites(draft, namesake);
  return h(
    "section.panel.drawing",
    {},
    h(
      "header",
      {},
      h("h2", {}, draft.replaces ? "Correcting" : "Drawing"),
      button("Close", () => leave(), { kind: "quiet", title: "The drawing is kept, as unsaved", shortcut: "Esc" }),
    ),
    h(
      "div.tools",
      {},
      segments(
        Object.entries(TOOLS).map(([each, [text, key]]) => [each, text, { title: `Key ${key}` }]),
        tool,
        setTool,
      ),
      segments(
        [
          [false, "Add"],
          [true, "Take away", { title: "Key E, or hold Alt" }],
        ],
        erasing,
        setErasing,
      ),
      h("p.hint", {}, TOOLS[tool][2]),
      tool === "brush" && h("label.size", { title: "Keys [ and ]" }, "Size", h("input", slider)),
      h(
        "div.actions",
        {},
        button("Undo", undo, { "aria-disabled": !history.before.length, title: "Ctrl+Z" }),
        button("Redo", redo, { "aria-disabled": !history.after.length, title: "Ctrl+Shift+Z" }),
        button("Fill holes", fill, { shortcut: "F", "aria-disabled": isEmpty || carrying }),
      ),
      solid && [
        button(carrying ? "Carrying…" : "Carry through the volume", carry, {
          shortcut: "C",
          "aria-disabled": isEmpty || carrying,
        }),
        h(
          "p.hint",
          {},
          "Draw on one slice as it was taken, and carry it. Mend another slice and carry again to use both.",
        ),
      ],
    ),
    h(
      "form.saving",
      { onSubmit: save },
      h("label", {}, "Name", name),
      h(
        "datalist",
        { id: "names" },
        names.map((each) => h("option", { value: each.name })),
      ),
      draft.refusal && h("p.problem", { role: "alert" }, draft.refusal),
      replacing &&
        h("p.warning", {}, `This image has another outline of “${namesake.name}”, which is ${namesake.source}.`),
      h(
        "div.actions",
        {},
        h(
          "button.button.primary",
          { "aria-disabled": carrying },
          replacing ? "Replace it" : isEmpty ? "Save as not there" : "Save",
        ),
        button("Discard", discard, { kind: "quiet" }),
      ),
    ),
  );
}
