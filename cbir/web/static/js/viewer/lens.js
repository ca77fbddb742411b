// How a picture is looked at: its zoom, and its window and level. It lies in the address, and changes no search.

import { h } from "../dom.js";
import { within } from "../grids.js";
import { numbersParam, remember, route } from "../state/route.js";

/** `x` and `y` are how far the picture is moved left and up, in widths and heights of its frame. */
const PLAIN = { zoom: 1, x: 0, y: 0, contrast: 1, level: 0.5, invert: 0 };
const NAMES = Object.keys(PLAIN);
const MOST_ZOOM = 8;
export const STEP = Math.SQRT2;

function bounded(look) {
  const zoom = within(look.zoom, 1, MOST_ZOOM);
  const [x, y] = [look.x, look.y].map((shift) => within(shift, 0, zoom - 1));
  return { ...look, zoom, x, y, contrast: within(look.contrast, 0.5, 8), level: within(look.level, 0.05, 0.95) };
}

export function lookOf(params = route.value.params) {
  const numbers = numbersParam(params, "look", NAMES.length);
  return numbers ? bounded(Object.fromEntries(NAMES.map((name, n) => [name, numbers[n]]))) : PLAIN;
}

function show(change) {
  const look = bounded({ ...lookOf(), ...change });
  const text = (each) => NAMES.map((name) => Number(each[name].toFixed(4))).join();
  remember({ look: text(look) === text(PLAIN) ? null : text(look) });
}

/** Zoom so that what is at `from` in the frame comes to lie at `to`. */
export function zoomBy(factor, from, to = from) {
  const look = lookOf();
  const zoom = within(look.zoom * factor, 1, MOST_ZOOM);
  const [x, y] = [look.x, look.y].map((shift, axis) => ((from[axis] + shift) * zoom) / look.zoom - to[axis]);
  show({ zoom, x, y });
}

export const windowBy = (across, down) =>
  show({ contrast: lookOf().contrast * 8 ** -across, level: lookOf().level + down });

export function inFrame(frame, { clientX, clientY }) {
  const { left, top, width, height } = frame.getBoundingClientRect();
  return [(clientX - left) / width, (clientY - top) / height];
}

function zoomOnMark(factor) {
  const frame = document.querySelector(".stage .picture");
  const { x, y, width, height } = frame.querySelector("path.marked")?.getBoundingClientRect() ?? {};
  zoomBy(factor, width ? inFrame(frame, { clientX: x + width / 2, clientY: y + height / 2 }) : [0.5, 0.5], [0.5, 0.5]);
}

export const lensKeys = {
  z: (event) => zoomOnMark(event.shiftKey ? 1 / STEP : STEP),
  w: (event) => windowBy(event.shiftKey ? 0.1 : -0.1, 0),
  l: (event) => windowBy(0, event.shiftKey ? 0.05 : -0.05),
  i: () => show({ invert: lookOf().invert ? 0 : 1 }),
  r: () => show(PLAIN),
};

/** The style of a canvas that shows the greys so. A filter is slow, so plain greys have none. */
export const greys = ({ contrast, level, invert }) => ({
  filter: contrast === 1 && level === 0.5 && !invert ? "none" : "url(#window)",
});

export function greyFilter({ contrast, level, invert }) {
  const slope = invert ? -contrast : contrast;
  const ramps = ["R", "G", "B"].map((channel) =>
    h(`feFunc${channel}`, { type: "linear", slope, intercept: 0.5 - slope * level }),
  );
  const filter = h(
    "filter",
    { id: "window", "color-interpolation-filters": "sRGB" },
    h("feComponentTransfer", {}, ramps),
  );
  return h("svg.filters-only", { "aria-hidden": "true" }, filter);
}

export function lensControls(look) {
  const control = (text, title, onClick, more) => h("button", { title, onClick, ...more }, text);
  return h(
    "div.segments",
    {},
    control("−", "Shift+Z", () => zoomOnMark(1 / STEP), { "aria-label": "Zoom out" }),
    control("+", "Z. Drag with Shift to move", () => zoomOnMark(STEP), { "aria-label": "Zoom in" }),
    control("Invert", "I. Drag with the right button for window and level", lensKeys.i, {
      "aria-pressed": Boolean(look.invert),
    }),
    control("Reset", "R", lensKeys.r, { "aria-disabled": look === PLAIN }),
  );
}
