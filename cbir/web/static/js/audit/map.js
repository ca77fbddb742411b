// The map of the collection: a point for each picture and volume, coloured by a key, and a lasso round some of them.

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { h, hint, select } from "../dom.js";
import { COLOURS, Picture } from "../picture.js";
import { change, go, href, remember } from "../state/route.js";
import { counted, keyName, number, valueText } from "../words.js";

const MARGIN = 0.04;
const REACH_PIXELS = 10;
const MOST_CORNERS = 60;
const [NONE, OTHER] = ["#4a5665", "#a8b4c0"];

const placed = (value) => MARGIN + value * (1 - 2 * MARGIN);

export function lassoOf(params) {
  const numbers = params.get("lasso")?.split(",").map(Number) ?? [];
  return numbers.flatMap((x, n) => (n % 2 ? [] : [[x, numbers[n + 1]]]));
}

/** The places in the map's lists of the points that a lasso encloses. */
export function enclosed({ x, y }, lasso) {
  const crosses =
    (across, down) =>
    ([x0, y0], n) => {
      const [x1, y1] = lasso.at(n - 1);
      return y0 > down !== y1 > down && across < x0 + ((down - y0) * (x1 - x0)) / (y1 - y0);
    };
  return lasso.length ? [...x.keys()].filter((n) => lasso.filter(crosses(placed(x[n]), placed(y[n]))).length % 2) : [];
}

/** Many numbers get a ramp. Otherwise the commonest values get a colour each. */
function colouring(values) {
  const counts = new Map();
  for (const value of values) if (value != null) counts.set(value, (counts.get(value) ?? 0) + 1);
  const distinct = [...counts.keys()];
  const missing = values.filter((value) => value == null).length;
  const none = missing ? [[NONE, "None", missing]] : [];
  if (distinct.length > COLOURS.length && distinct.every((value) => typeof value === "number")) {
    distinct.sort((a, b) => a - b);
    const [low, high] = [distinct[0], distinct.at(-1)];
    const ramp = (value) => `hsl(${Math.round(260 - (210 * (value - low)) / (high - low))} 75% 65%)`;
    const legend = [low, (low + high) / 2, high].map((value) => [ramp(value), valueText(value)]);
    return { colours: values.map((value) => (value == null ? NONE : ramp(value))), legend: [...legend, ...none] };
  }
  const commonest = distinct.sort((a, b) => counts.get(b) - counts.get(a)).slice(0, COLOURS.length);
  const legend = commonest.map((value, n) => [COLOURS[n], valueText(value), counts.get(value)]);
  const rest =
    distinct.length > commonest.length ? [[OTHER, counted(distinct.length - commonest.length, "other value")]] : [];
  return {
    colours: values.map((value) => (value == null ? NONE : (COLOURS[commonest.indexOf(value)] ?? OTHER))),
    legend: [...legend, ...rest, ...none],
  };
}

function paint(canvas, { x, y }, colours, chosen) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => side * devicePixelRatio);
  const context = Object.assign(canvas, { width, height }).getContext("2d");
  const radius = devicePixelRatio * Math.min(5, Math.max(1, 90 / Math.sqrt(x.length)));
  const picked = new Set(chosen);
  x.forEach((across, n) => {
    context.globalAlpha = !picked.size || picked.has(n) ? 0.9 : 0.25;
    context.fillStyle = colours[n];
    context.beginPath();
    context.arc(placed(across) * width, placed(y[n]) * height, radius, 0, 2 * Math.PI);
    context.fill();
  });
}

/** `values` are those of `map`, with what has been labelled since. `chosen` are the points in the lasso. */
export function MapPanel({ map, values, chosen, params }) {
  const keys = Object.keys(values);
  const key = [params.get("colour"), "label", keys[0]].find((each) => keys.includes(each));
  const { colours, legend } = useMemo(() => colouring(values[key] ?? map.ids.map(() => null)), [values, key]);
  const canvas = useRef();
  const [drawn, setDrawn] = useState(null);
  const [near, setNear] = useState(null);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => paint(canvas.current, map, colours, chosen));
    observer.observe(canvas.current);
    return () => observer.disconnect();
  }, [map, colours, chosen]);

  const spotOf = ({ offsetX, offsetY, currentTarget }) => [
    offsetX / currentTarget.clientWidth,
    offsetY / currentTarget.clientHeight,
  ];
  function nearest({ offsetX, offsetY, currentTarget: { clientWidth, clientHeight } }) {
    let [best, least] = [null, REACH_PIXELS];
    map.x.forEach((x, n) => {
      const distance = Math.hypot(placed(x) * clientWidth - offsetX, placed(map.y[n]) * clientHeight - offsetY);
      if (distance < least) [best, least] = [n, distance];
    });
    return best;
  }
  const handlers = {
    onPointerDown(event) {
      if (event.button) return;
      event.currentTarget.setPointerCapture(event.pointerId);
      setDrawn([spotOf(event)]);
    },
    onPointerMove: (event) => (drawn ? setDrawn([...drawn, spotOf(event)]) : setNear(nearest(event))),
    onPointerUp(event) {
      if (!drawn) return;
      const [[x0, y0]] = drawn;
      const moved = drawn.some(([x, y]) => Math.hypot(x - x0, y - y0) * event.currentTarget.clientWidth > REACH_PIXELS);
      const corners = drawn.filter((_, n) => n % Math.ceil(drawn.length / MOST_CORNERS) === 0);
      const point = nearest(event);
      setDrawn(null);
      if (moved)
        change({
          lasso: corners
            .flat()
            .map((value) => value.toFixed(3))
            .join(),
          list: "lasso",
          page: null,
        });
      else if (point !== null) go(href(`image/${map.volumes[point] ?? map.ids[point]}`));
      else if (params.has("lasso")) change({ lasso: null, list: null, page: null });
    },
    onPointerCancel: () => setDrawn(null),
    onPointerLeave: () => setNear(null),
  };

  const lasso = h(
    "svg",
    { viewBox: "0 0 1 1", preserveAspectRatio: "none" },
    h("polygon", { points: (drawn ?? lassoOf(params)).join(" ") }),
  );
  const glimpse =
    near !== null &&
    !drawn &&
    h(
      "div.glimpse",
      { class: map.x[near] < 0.5 && "right" },
      h(Picture, { key: near, image: { id: map.ids[near] } }),
      h("small", {}, valueText(values[key]?.[near] ?? "None")),
    );
  const entry = ([colour, text, count]) =>
    h("li.chip", { style: { "--part": colour } }, text, count && h("small", {}, number(count)));
  return h(
    "section.panel.map",
    {},
    h(
      "header",
      {},
      h("h2", {}, "Map"),
      hint("Draw round points to see or label them."),
      keys.length > 0 &&
        select(
          "Colour by",
          keys.map((each) => [each, `Colour by ${keyName(each).toLowerCase()}`]),
          key,
          (colour) => remember({ colour }),
        ),
    ),
    h(
      "div.points",
      {},
      h("canvas", { ref: canvas, role: "img", "aria-label": "The map of the collection", ...handlers }),
      lasso,
      glimpse,
    ),
    h("ul.key", {}, legend.map(entry)),
  );
}
