// A picture with a drawing layer, whose coordinates are fractions of it.

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { get, imagePath, previewUrl } from "./api.js";
import { h } from "./dom.js";
import { boxPath, decode, fractions, trace } from "./grids.js";
import { useAnswer } from "./state/answers.js";
import { fileName } from "./words.js";

const RETRIES_MS = [1000, 3000, 10000, 30000];
export const COLOURS = [
  "#62c9e8",
  "#ff8f70",
  "#8fdc7f",
  "#cf9bff",
  "#f5e663",
  "#ff8fc7",
  "#7f9cff",
  "#4fd8b8",
  "#d9b38c",
];

export const shape = (d, kind, attributes = {}) => h("path", { d, class: kind, ...attributes });

/** `size` is the picture's width and height in square pixels. */
export const overlay = ([width, height], shapes, ref) =>
  h(
    "svg",
    { "aria-hidden": "true", viewBox: `0 0 ${width} ${height}` },
    h("g", { transform: `scale(${width} ${height})`, ref }, shapes),
  );

/** A preview. It is marked by a `map`, or else a `box` of the file's pixels. `cut` chooses a volume's slice. */
export function Picture({ image, cut, map, box, inset, children }) {
  const src = previewUrl(image.id, map?.plane == null ? cut : { plane: map.plane });
  const [loaded, setLoaded] = useState(null);
  const [failures, setFailures] = useState(0);
  const [attempt, setAttempt] = useState(0);
  const outline = useMemo(() => map && trace(decode(map)), [map]);
  useLayoutEffect(() => {
    const timer = RETRIES_MS[failures - 1] && setTimeout(setAttempt, RETRIES_MS[failures - 1], failures);
    return () => clearTimeout(timer);
  }, [failures]);
  const img = loaded?.src === src ? loaded.img : null;
  const path = outline || (box?.length === 4 && boxPath(fractions(box, image)));
  const small = useMemo(() => inset && img && outline && cutout(img, outline), [img, outline]);
  return h(
    "div.picture",
    { class: img ? "loaded" : failures && "missing" },
    h("img", {
      key: attempt,
      loading: "lazy",
      src,
      alt: fileName(image),
      draggable: false,
      onLoad: ({ target }) => setLoaded({ src, img: target }),
      onError: () => setFailures(failures + 1),
    }),
    img && overlay([img.naturalWidth, img.naturalHeight], [path && shape(path, "marked"), children]),
    small && h("img.cutout", { src: small, alt: "" }),
  );
}

/** A preview with one of its regions or structures, which is fetched as it comes into view. */
export function Marked({ image, region, structure, version, ...rest }) {
  const [seen, setSeen] = useState(false);
  const place = useRef();
  useLayoutEffect(() => {
    const observer = new IntersectionObserver(
      (entries) => entries.some((each) => each.isIntersecting) && setSeen(true),
    );
    observer.observe(place.current);
    return () => observer.disconnect();
  }, []);
  const load = async (signal) =>
    structure
      ? (await get(`structures/${structure}`, {}, signal)).outline
      : get(`${imagePath(image.id)}/regions/${region}`, { flat: true }, signal);
  const question = seen && (structure || region != null) && ["outline", image.id, region, structure, version];
  const { value } = useAnswer(question, load, { follows: null });
  return h("div.marked-picture", { ref: place }, h(Picture, { image, map: value, ...rest }));
}

/** A square data URL of what lies within an outline on an image or a canvas, enlarged to fit. */
export function cutout(source, outline, side = 160) {
  const canvas = Object.assign(document.createElement("canvas"), { width: side, height: side });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  const [width, height] = [source.naturalWidth ?? source.width, source.naturalHeight ?? source.height];
  const [left, top, right, bottom] = boundsOf(outline);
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
  context.drawImage(source, 0, 0, 1, 1);
  return canvas.toDataURL("image/jpeg", 0.92);
}

function boundsOf(outline) {
  const box = [1, 1, 0, 0];
  outline.match(/[\d.]+/g)?.forEach((text, n) => {
    box[n % 2] = Math.min(box[n % 2], text);
    box[2 + (n % 2)] = Math.max(box[2 + (n % 2)], text);
  });
  return box[0] < box[2] ? box : [0, 0, 1, 1];
}
