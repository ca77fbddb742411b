// The large picture, on which regions are pointed at and outlines are drawn. A volume has two small planes beside it.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { h, segments, useFocus, useKeys } from "../dom.js";
import { boxPath, pointIn, within } from "../grids.js";
import { overlay, shape } from "../picture.js";
import { greyFilter, greys, inFrame, lensKeys, STEP, windowBy, zoomBy } from "./lens.js";
import { PLANES } from "./position.js";

const DRAG_PIXELS = 8;
const SLIP_PIXELS = 24;
const WHEEL_STEP = 40;
const clamp = (value) => within(value, 0, 1);
const spanning = ([x0, y0], [x1, y1]) => [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];
const inside = (spot) => spot.every((value) => value === clamp(value));

/** Where a pointer is, across and down the picture that an element shows. */
function spotOf(element, { clientX, clientY }) {
  const { x, y, width, height } = element.querySelector(".extent").getBoundingClientRect();
  return [(clientX - x) / width, (clientY - y) / height];
}

function Plane({ scan, view, look, shapes, ...attributes }) {
  const canvas = useRef();
  useLayoutEffect(() => scan.paint(canvas.current, view), [scan, view?.axis, view?.level]);
  const extent = h("rect.extent", { width: 1, height: 1 });
  return h(
    "div.picture.loaded",
    attributes,
    h("canvas", { ref: canvas, style: greys(look) }),
    overlay(scan.size(view), [extent, shapes]),
  );
}

/** A mouse's notch is one slice, and a touchpad's many small moves add up to one. */
function useWheel(scroll) {
  const turned = useRef(0);
  return (event, axis) => {
    event.preventDefault();
    turned.current += event.deltaMode ? WHEEL_STEP * event.deltaY : event.deltaY;
    if (Math.abs(turned.current) < WHEEL_STEP) return;
    scroll(axis, -Math.sign(turned.current));
    turned.current = 0;
  };
}

/**
 * `shapes(view)` are drawn on each plane. `onHover`, `onClick` and `onStroke` get a spot, across and down the main
 * plane, and `onBox` a box of at least the `least` width and height; each also gets the event. `onStroke` gets null at
 * a stroke's end.
 */
export function Stage({
  scan,
  position,
  look,
  shapes,
  label,
  least = [0, 0],
  onHover,
  onClick,
  onBox,
  onStroke,
  children,
}) {
  const { view } = position;
  const [dragged, setDragged] = useState(null);
  const held = useRef(null);
  const stage = useFocus();
  const turn = useWheel(position.scroll);
  const step = (steps) => () => position.scroll(position.axis, steps);
  const planeKeys = Object.fromEntries(PLANES.map((_, axis) => [axis + 1, () => position.turnTo(axis)]));
  const slices = { ...planeKeys, ArrowUp: step(1), ArrowDown: step(-1), PageUp: step(5), PageDown: step(-5) };
  useKeys({ ...lensKeys, ...(view && slices) });

  const boxTo = (event) => spanning(held.current.spot.map(clamp), spotOf(event.currentTarget, event).map(clamp));
  const moved = ({ clientX, clientY }) =>
    [clientX - held.current.clientX, clientY - held.current.clientY].map(Math.abs);
  function isBox(event) {
    const box = boxTo(event);
    return (
      onBox && moved(event).every((pixels, axis) => pixels >= DRAG_PIXELS && box[axis + 2] - box[axis] >= least[axis])
    );
  }
  function release() {
    if (held.current?.kind === "stroke") onStroke?.(null);
    held.current = null;
    setDragged(null);
  }
  const handlers = {
    onPointerDown(event) {
      const { currentTarget: frame, clientX, clientY } = event;
      const kind =
        event.button === 2 ? "window" : event.button || event.shiftKey ? "move" : onStroke ? "stroke" : "mark";
      held.current = { kind, clientX, clientY, spot: spotOf(frame, event), at: inFrame(frame, event) };
      if (event.button) event.preventDefault();
      frame.setPointerCapture(event.pointerId);
      if (kind === "stroke") onStroke(held.current.spot, event);
    },
    onPointerMove(event) {
      const [{ kind, at: from } = {}, spot] = [held.current ?? undefined, spotOf(event.currentTarget, event)];
      const to = inFrame(event.currentTarget, event);
      if (kind) held.current.at = to;
      if (kind === "window") windowBy(to[0] - from[0], to[1] - from[1]);
      if (kind === "move") zoomBy(1, from, to);
      if (kind === "stroke") onStroke(spot, event);
      const box = kind === "mark" && isBox(event) ? boxTo(event) : null;
      setDragged(box);
      onHover?.(!box && inside(spot) ? spot : null, event);
    },
    // What is no box is a click if the hand only slipped, and otherwise nothing.
    onPointerUp(event) {
      if (held.current?.kind === "mark") {
        if (isBox(event)) onBox(boxTo(event), event);
        else if (Math.max(...moved(event)) < SLIP_PIXELS && inside(held.current.spot))
          onClick?.(held.current.spot, event);
      }
      release();
    },
    onPointerCancel: release,
    onPointerLeave: () => onHover?.(null),
    onContextMenu: (event) => event.preventDefault(),
    onWheel(event) {
      if (view && !event.ctrlKey && !event.metaKey) return turn(event, view.axis);
      event.preventDefault();
      zoomBy(
        STEP ** -within(event.deltaMode ? event.deltaY : event.deltaY / 100, -1, 1),
        inFrame(event.currentTarget, event),
      );
    },
  };

  const style = { "--zoom": look.zoom, "--x": look.x, "--y": look.y };
  const main = h(Plane, {
    scan,
    view,
    look,
    style,
    shapes: [shapes(view), dragged && shape(boxPath(dragged), "dragged")],
    ...handlers,
  });
  return h(
    "div.scene",
    {},
    greyFilter(look),
    h("div.stage", { tabindex: 0, role: "application", "aria-label": label, ref: stage }, main, children),
    view &&
      h(
        "div.planes",
        {},
        [0, 1, 2].filter((axis) => axis !== view.axis).map((axis) => sidePlane(axis)),
      ),
  );

  function sidePlane(axis) {
    const own = position.viewAlong(axis);
    const across = axis === 2 ? view.axis === 1 : view.axis === 2;
    const level = view.axis === 0 ? 1 - view.level : view.level;
    const line = shape(across ? `M${level},0V1` : `M0,${level}H1`, "level");
    const point = (event) =>
      event.buttons === 1 && position.centreOn(pointIn(own, spotOf(event.currentTarget, event).map(clamp)));
    const attributes = {
      onPointerDown: point,
      onPointerMove: point,
      onDblClick: () => position.turnTo(axis),
      onWheel: (event) => turn(event, axis),
    };
    return h(
      "div.plane",
      { key: axis },
      h(Plane, { scan, view: own, look, shapes: [shapes(own), line], ...attributes }),
      h("small", {}, PLANES[axis]),
    );
  }
}

/** A slider gives the focus back to the picture once the pointer lets go of it, so that the keys act there. */
export const toStage = () => document.querySelector(".stage")?.focus({ preventScroll: true });

/** So does a button that is clicked, though not one that is pressed by a key. */
export const afterClick = ({ detail, target }) => detail && target.closest("button, .choice") && toStage();

export function sliceControls({ view, axis, at, shape: counts, moveTo, turnTo }, ...more) {
  if (!view) return null;
  const slider = { type: "range", id: "slice", max: counts[axis] - 1, value: at[axis], onPointerUp: toStage };
  return h(
    "footer",
    {},
    h("label", { for: "slice" }, "Slice"),
    h("input", { ...slider, onInput: ({ target }) => moveTo(axis, target.valueAsNumber) }),
    h("output.slice", { for: "slice" }, `${at[axis] + 1} of ${counts[axis]}`),
    more,
    segments(
      PLANES.map((name, each) => [each, name, { title: `Key ${each + 1}` }]),
      axis,
      turnTo,
    ),
  );
}
