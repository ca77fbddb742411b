// The large picture, on which regions are pointed at and boxes are drawn.

import { lens } from "./lens.js";
import { boxPath } from "./outline.js";
import { picture, shape } from "./picture.js";

const DRAG_PIXELS = 6;
const clamp = (value) => Math.min(1, Math.max(0, value));
const spanning = ([x0, y0], [x1, y1]) => [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];

/** `onHover` and `onClick` get a point, or null outside the picture, and `onBox` a box; all in fractions. */
export function stage(image, { onHover, onClick, onBox }) {
  const shapes = Object.fromEntries(["borders", "marked", "hovered", "dragged"].map((kind) => [kind, shape("", kind)]));
  const element = picture(image, Object.values(shapes));
  const draw = (kind, path) => shapes[kind].setAttribute("d", path ?? "");
  let press = null;

  function pointOf({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(element.layer.getScreenCTM().inverse());
    return [x, y];
  }
  const inside = (point) => (point.every((value) => value === clamp(value)) ? point : null);
  const dragged = (event) => spanning(pointOf(press).map(clamp), pointOf(event).map(clamp));
  const isDrag = (event) => Math.hypot(event.clientX - press.clientX, event.clientY - press.clientY) > DRAG_PIXELS;

  function release() {
    press = null;
    draw("dragged", null);
  }

  element.addEventListener("pointerdown", (event) => {
    if (event.button || event.shiftKey) return;
    press = event;
    element.setPointerCapture(event.pointerId);
  });
  element.addEventListener("pointermove", (event) => {
    const dragging = press && isDrag(event);
    draw("dragged", dragging ? boxPath(dragged(event)) : null);
    onHover(dragging ? null : inside(pointOf(event)));
  });
  element.addEventListener("pointerup", (event) => {
    if (!press) return;
    if (isDrag(event)) onBox(dragged(event));
    else onClick(inside(pointOf(event)));
    release();
  });
  element.addEventListener("pointercancel", release);
  element.addEventListener("pointerleave", () => onHover(null));
  return { element, draw, lens: lens(element, shapes.marked) };
}
