// The region graph, drawn by Cytoscape.js, with each region as its cut-out.

import cytoscape from "../vendor/cytoscape/cytoscape.esm.min.js";
import { h } from "./dom.js";
import { cutout } from "./picture.js";

const NODE = 72;
const SPACING = 100;
const MARGIN = 20;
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
    ".crowded": { "curve-style": "unbundled-bezier", "control-point-distances": 40, opacity: 0.4 },
    "node.hovered": { "border-width": 3, "border-color": colour("accent") },
    "node.marked": { "border-width": 3, "border-color": colour("mark") },
    "edge.hovered": { opacity: 1, width: 2.5 },
    core: { "active-bg-opacity": 0 },
  };
  return Object.entries(rules).map(([selector, style]) => ({ selector, style }));
}

export class Graph {
  element = h("div.graph", { role: "img", "aria-label": "The region graph. The buttons below step through it." });
  #cutouts = new Map();
  #cy = null;
  #shown = null;

  /** `onHover` gets a region or null, and `onClick` a region. It is drawn once it is on the page. */
  constructor(tree, img, signal, { onHover, onClick }) {
    Object.assign(this, { tree, img });
    const observer = new ResizeObserver(() => {
      if (!this.element.isConnected) return;
      if (!this.#cy) {
        const options = {
          layout: { name: "preset" },
          minZoom: 0.05,
          maxZoom: 3,
          autoungrabify: true,
          autounselectify: true,
        };
        this.#cy = cytoscape({ container: this.element, style: stylesheet(), ...options });
        this.#cy.on("mouseover", "node", ({ target }) => onHover(Number(target.id())));
        this.#cy.on("mouseout", "node", () => onHover(null));
        this.#cy.on("tap", "node", ({ target }) => onClick(Number(target.id())));
      }
      this.#cy.resize();
      this.show(...this.#shown);
    });
    observer.observe(this.element);
    this.element.addEventListener("pointerleave", () => onHover(null));
    signal.addEventListener("abort", () => {
      observer.disconnect();
      this.#cy?.destroy();
    });
  }

  show(layout, marked) {
    this.#shown = [layout, marked];
    const cy = this.#cy;
    if (!cy) return;
    const { places, sons, pairs } = layout;
    const spots = [...places.values()];
    const edge = (source, target, classes) => ({ data: { source: `${source}`, target: `${target}` }, classes });
    const span = (axis) =>
      1 + Math.max(...spots.map((spot) => spot[axis])) - Math.min(...spots.map((spot) => spot[axis]));
    // A deep tree is spread over the width that it would leave empty, and a broad one over the height.
    const room = (cy.width() * span(1)) / (cy.height() * span(0)) || 1;
    const [across, down] = [room, 1 / room].map((spare) => SPACING * Math.min(1.8, Math.max(1, 0.9 * spare)));
    const nodes = [...places].map(([region, [column, row]]) => ({
      data: { id: `${region}`, cutout: this.#cutout(region) },
      position: { x: column * across, y: row * down },
      classes: region === marked ? "marked" : "",
    }));
    const crowded = !pairs.every(([one]) => one === marked);
    cy.elements().remove();
    cy.add([
      ...nodes,
      ...pairs.map(([one, other]) => edge(one, other, crowded ? "neighbor crowded" : "neighbor")),
      ...sons.map((son) => edge(this.tree.parent[son], son, "son")),
    ]);
    cy.fit(MARGIN);
    cy.zoom(Math.min(cy.zoom(), 1.5)).center();
  }

  /** Light up a region or, if it is not shown, its nearest ancestor that is. */
  hover(region) {
    if (!this.#cy) return;
    const { places } = this.#shown[0];
    while (region && !places.has(region)) region = this.tree.parent[region];
    this.element.classList.toggle("pointing", places.has(region));
    this.#cy.elements(".hovered").removeClass("hovered");
    this.#cy.getElementById(`${region}`).addClass("hovered").connectedEdges().addClass("hovered");
  }

  #cutout(region) {
    if (!this.#cutouts.has(region)) {
      this.#cutouts.set(region, cutout(this.img, this.tree.outline(region), this.tree.box(region)));
    }
    return this.#cutouts.get(region);
  }
}
