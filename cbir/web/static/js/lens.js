// How a picture is looked at: its zoom, and its window and level. None of this changes a search.

import { h, svg } from "./dom.js";

const PLAIN = { zoom: 1, x: 0, y: 0, contrast: 1, level: 0.5, invert: 0 };
const MOST_ZOOM = 8;
const STEP = Math.SQRT2;
const within = (value, low, high) => Math.min(high, Math.max(low, value));

/** `subject` gives the shape on which the keys and buttons zoom in, if there is one. */
export function lens(picture, subject) {
  let view = PLAIN;
  let grip = null;
  const ramps = ["R", "G", "B"].map((channel) => svg(`feFunc${channel}`, { type: "linear" }));
  const filter = { id: "window", "color-interpolation-filters": "sRGB" };
  picture.layer.before(svg("filter", filter, svg("feComponentTransfer", {}, ramps)));
  picture.img.style.filter = "url(#window)";

  /** `x` and `y` are how far the picture is moved left and up, in widths and heights of its frame. */
  function show(change) {
    const next = { ...view, ...change };
    const [x, y] = [next.x, next.y].map((shift) => within(shift, 0, next.zoom - 1));
    view = { ...next, x, y, contrast: within(next.contrast, 0.5, 8), level: within(next.level, 0.05, 0.95) };
    for (const name of ["zoom", "x", "y"]) picture.style.setProperty(`--${name}`, view[name]);
    const slope = view.invert ? -view.contrast : view.contrast;
    for (const ramp of ramps) {
      ramp.setAttribute("slope", slope);
      ramp.setAttribute("intercept", 0.5 - slope * view.level);
    }
    invert.ariaPressed = Boolean(view.invert);
    reset.ariaDisabled = Object.keys(PLAIN).every((name) => view[name] === PLAIN[name]);
  }

  function inFrame(clientX, clientY) {
    const { left, top, width, height } = picture.getBoundingClientRect();
    return [(clientX - left) / width, (clientY - top) / height];
  }

  /** Zoom so that what is at `from` in the frame comes to lie at `to`. */
  function zoomBy(factor, from, to = from) {
    const zoom = within(view.zoom * factor, 1, MOST_ZOOM);
    const [x, y] = [view.x, view.y].map((shift, axis) => ((from[axis] + shift) * zoom) / view.zoom - to[axis]);
    show({ zoom, x, y });
  }

  function zoomOnSubject(factor) {
    const { x, y, width, height } = subject.getBoundingClientRect();
    zoomBy(factor, subject.getAttribute("d") ? inFrame(x + width / 2, y + height / 2) : [0.5, 0.5], [0.5, 0.5]);
  }

  const windowBy = (across, down) => show({ contrast: view.contrast * 8 ** -across, level: view.level + down });

  picture.addEventListener("wheel", (event) => {
    event.preventDefault();
    zoomBy(STEP ** -within(event.deltaY / 100, -1, 1), inFrame(event.clientX, event.clientY));
  });
  picture.addEventListener("contextmenu", (event) => event.preventDefault());
  picture.addEventListener("pointerdown", (event) => {
    if (!event.button && !event.shiftKey) return;
    event.preventDefault();
    grip = { windowing: event.button === 2, at: inFrame(event.clientX, event.clientY) };
    picture.setPointerCapture(event.pointerId);
  });
  picture.addEventListener("pointermove", (event) => {
    if (!grip) return;
    const [from, to] = [grip.at, inFrame(event.clientX, event.clientY)];
    grip.at = to;
    if (grip.windowing) windowBy(to[0] - from[0], to[1] - from[1]);
    else zoomBy(1, from, to);
  });
  picture.addEventListener("lostpointercapture", () => (grip = null));

  const shortcuts = {
    z: (event) => zoomOnSubject(event.shiftKey ? 1 / STEP : STEP),
    w: (event) => windowBy(event.shiftKey ? 0.1 : -0.1, 0),
    l: (event) => windowBy(0, event.shiftKey ? 0.05 : -0.05),
    i: () => show({ invert: 1 - view.invert }),
    r: () => show(PLAIN),
  };
  const button = (text, title, onclick, label) => h("button", { title, onclick, "aria-label": label }, text);
  const invert = button("Invert", "I. Drag with the right button for window and level", shortcuts.i);
  const reset = button("Reset", "R", shortcuts.r);
  const controls = h(
    "div.segments",
    {},
    button("−", "Shift+Z, or scroll", () => zoomOnSubject(1 / STEP), "Zoom out"),
    button("+", "Z, or scroll. Drag with Shift to move", () => zoomOnSubject(STEP), "Zoom in"),
    invert,
    reset,
  );
  show(PLAIN);
  return { controls, shortcuts };
}
