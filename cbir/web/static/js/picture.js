// A preview with a drawing layer, whose coordinates are fractions of the picture.

import { previewUrl } from "./api.js";
import { h, svg } from "./dom.js";
import { fileName } from "./words.js";

export const shape = (d, kind, attributes = {}) => svg("path", { d, class: kind, ...attributes });

/** The element has the preview as `img`, and the group of shapes as `layer`. */
export function picture(image, shapes = [], { lazy = false } = {}) {
  const layer = svg("g", {}, shapes);
  const overlay = svg("svg", { "aria-hidden": "true" }, layer);
  const img = h("img", {
    loading: lazy && "lazy",
    src: previewUrl(image.id),
    alt: fileName(image),
    draggable: "false",
    onload() {
      overlay.setAttribute("viewBox", `0 0 ${img.naturalWidth} ${img.naturalHeight}`);
      layer.setAttribute("transform", `scale(${img.naturalWidth} ${img.naturalHeight})`);
      element.classList.add("loaded");
    },
    onerror: () => element.classList.add("missing"),
  });
  const element = h("div.picture", {}, img, overlay);
  return Object.assign(element, { img, layer });
}

/** A square data URL of what lies within an outline, enlarged to fit. */
export function cutout(img, outline, [left, top, right, bottom], side = 160) {
  const canvas = h("canvas", { width: side, height: side });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  const [width, height] = [img.naturalWidth, img.naturalHeight];
  const zoom = (0.84 * side) / Math.max((right - left) * width, (bottom - top) * height);
  const place = new DOMMatrix()
    .translate(side / 2, side / 2)
    .scale(zoom * width, zoom * height)
    .translate(-(left + right) / 2, -(top + bottom) / 2);
  const region = new Path2D();
  region.addPath(new Path2D(outline), place);

  context.fillStyle = "#1b232d";
  context.fillRect(0, 0, side, side);
  context.strokeStyle = "#8093a6";
  context.lineWidth = side / 50;
  context.lineJoin = "round";
  context.stroke(region);
  context.clip(region);
  context.setTransform(place);
  context.drawImage(img, 0, 0, 1, 1);
  return canvas.toDataURL("image/jpeg", 0.92);
}
