// The region graph, drawn by Cytoscape.js, with each region and structure as its cut-out.

import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import cytoscape from "../../vendor/cytoscape/cytoscape.esm.min.js";
import { h } from "../dom.js";
import { densest, pathOf, within } from "../grids.js";
import { cutout } from "../picture.js";

const NODE = 72;
const SPACING = 100;
const MARGIN = 20;
const LEAST_ZOOM_ON_MARK = 0.35;
const OPTIONS = { layout: { name: "preset" }, minZoom: 0.05, maxZoom: 3, autoungrabify: true, autounselectify: true };
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

function stylesheet() {
  const rules = {
    node: {
      shape: "round-rectangle",
      width: NODE,
      height: NODE,
      "background-image": "data(cutout)",
      "background-fit": "cover",
      "background-color": colour("raised"),
      "border-width": 1,
      "border-color": colour("edge"),
      "overlay-opacity": 0,
    },
    edge: { width: 1.5, "curve-style": "straight", events: "no" },
    ".son": { "line-color": colour("son"), "target-arrow-color": colour("son"), "target-arrow-shape": "triangle" },
    ".neighbor": { "line-color": colour("neighbor"), "line-style": "dashed" },
    ".covers": { "line-color": "data(colour)", "line-style": "dotted", width: 2 },
    ".structure": {
      shape: "ellipse",
      "border-width": 3,
      "border-color": "data(colour)",
      label: "data(name)",
      color: "data(colour)",
      "font-family": "Inter, sans-serif",
      "font-size": 16,
      "text-margin-y": -3,
    },
    ".crowded": { "curve-style": "unbundled-bezier", "control-point-distances": 40, opacity: 0.4 },
    "node.hovered": { "border-width": 3, "border-color": colour("accent") },
    "node.marked": { "border-width": 3, "border-color": colour("mark") },
    "edge.hovered": { opacity: 1, width: 2.5 },
    core: { "active-bg-opacity": 0 },
  };
  return Object.entries(rules).map(([selector, style]) => ({ selector, style }));
}

/** Cut-outs are made once. Those of a volume show the slice that holds most of each. */
function cutter(scan, tree) {
  const [made, canvas] = [new Map(), document.createElement("canvas")];
  return (region, structure) => {
    const key = structure ? `${structure.id} ${structure.version}` : region;
    if (!made.has(key)) {
      const { solid, axis } = scan;
      const view = !solid
        ? null
        : structure
          ? { axis, level: densest(structure.mask)[axis] }
          : tree.bestView(region, axis);
      if (solid) scan.paint(canvas, view);
      made.set(
        key,
        cutout(solid ? canvas : scan.img, structure ? pathOf(structure.mask, view) : tree.outline(region, view)),
      );
    }
    return made.get(key);
  };
}

function draw(cy, { tree, layout, marked, structures, cut }) {
  const { places, sons, pairs, covers } = layout;
  const spots = [...places.values()];
  const structureOf = (id) => structures.find((each) => each.id === id);
  const edge = (source, target, classes, colour) => ({
    data: { source: `${source}`, target: `${target}`, colour },
    classes,
  });
  const span = (axis) =>
    1 + Math.max(...spots.map((spot) => spot[axis])) - Math.min(...spots.map((spot) => spot[axis]));
  // A deep tree is spread over the width that it would leave empty, and a broad one over the height.
  const room = (cy.width() * span(1)) / (cy.height() * span(0)) || 1;
  const [across, down] = [room, 1 / room].map((spare) => SPACING * Math.min(1.8, Math.max(1, 0.9 * spare)));
  const nodes = [...places].map(([id, [column, row]]) => {
    const structure = structureOf(id);
    return {
      data: { id: `${id}`, cutout: cut(id, structure), name: structure?.name, colour: structure?.colour },
      position: { x: column * across, y: row * down },
      classes: `${id === marked ? "marked" : ""} ${structure ? "structure" : ""}`,
    };
  });
  const crowded = !pairs.every(([one]) => one === marked);
  cy.elements().remove();
  cy.add([
    ...nodes,
    ...pairs.map(([one, other]) => edge(one, other, crowded ? "neighbor crowded" : "neighbor")),
    ...sons.map((son) => edge(tree.parent[son], son, "son")),
    ...covers.map(([id, region]) => edge(id, region, "covers", structureOf(id).colour)),
  ]);
  cy.fit(MARGIN);
  const [mark] = cy.nodes(".marked");
  cy.zoom(within(cy.zoom(), mark ? LEAST_ZOOM_ON_MARK : 0, 1.5)).center();
  if (!mark) return;
  // What does not fit is moved out of sight, but never the mark.
  const { x, y } = mark.renderedPosition();
  const clear = MARGIN + (NODE * cy.zoom()) / 2;
  cy.panBy({ x: within(x, clear, cy.width() - clear) - x, y: within(y, clear, cy.height() - clear) - y });
}

/** `marked`, `hovered`, and what `onHover` and `onClick` get, are each a region's number, a structure's id, or null. */
export function Graph(props) {
  const { scan, tree, layout, marked, hovered } = props;
  const [element, latest, graph] = [useRef(), useRef(), useRef()];
  latest.current = { ...props, cut: useMemo(() => cutter(scan, tree), [scan, tree]) };
  useLayoutEffect(() => {
    const cy = (graph.current = cytoscape({ container: element.current, style: stylesheet(), ...OPTIONS }));
    const named = (node) => (node.hasClass("structure") ? node.id() : Number(node.id()));
    cy.on("mouseover", "node", ({ target }) => latest.current.onHover(named(target)));
    cy.on("mouseout", "node", () => latest.current.onHover(null));
    cy.on("tap", "node", ({ target }) => latest.current.onClick(named(target)));
    const observer = new ResizeObserver(() => draw(cy.resize(), latest.current));
    observer.observe(element.current);
    return () => {
      observer.disconnect();
      cy.destroy();
    };
  }, []);
  useLayoutEffect(() => draw(graph.current, latest.current), [layout, marked]);

  // A region that is not shown lights up its nearest ancestor that is.
  const lit = tree.has(hovered) ? tree.line(hovered).find((each) => layout.places.has(each)) : hovered;
  useLayoutEffect(() => {
    graph.current.elements(".hovered").removeClass("hovered");
    graph.current.getElementById(`${lit}`).addClass("hovered").connectedEdges().addClass("hovered");
  }, [lit, layout]);
  const label = "The region graph. The buttons below step through it.";
  return h("div.graph", {
    ref: element,
    class: lit != null && "pointing",
    role: "img",
    "aria-label": label,
    onPointerLeave: () => props.onHover(null),
  });
}
