// An image's region graph, as the API sends it once. Nothing here asks the server.

import { decode, trace } from "./outline.js";

// Among many regions one more is hardly seen, so each scale undoes about this many times the merges of the last.
const GROWTH = 1.08;

export class Tree {
  #outlines = new Map();

  constructor({ labels, parent, end, iteration, neighbors, properties }) {
    Object.assign(this, { labels: decode(labels), parent, end, iteration, properties });
    this.sons = parent.map(() => []);
    this.neighbors = parent.map(() => []);
    parent.forEach((father, region) => region && this.sons[father].push(region));
    for (const [one, other] of neighbors) {
      this.neighbors[one].push(other);
      this.neighbors[other].push(one);
    }
    for (const list of this.neighbors) list.sort((a, b) => properties.area[b] - properties.area[a]);
    const merges = [...new Set(parent.slice(1).map((father) => iteration[father]))].sort((a, b) => b - a);
    /** The iteration that each scale shows, from the whole image to the finest. */
    this.scales = [Infinity];
    for (let undone = merges.length; undone > 0; undone = Math.min(undone - 1, Math.round(undone / GROWTH))) {
      this.scales.splice(1, 0, merges[undone - 1] - 1);
    }
  }

  has(region) {
    return Number.isInteger(region) && region >= 0 && region < this.parent.length;
  }

  /** For each label, the region that shows it at a scale. */
  owners(scale) {
    const owners = [0];
    for (let region = 1; region < this.parent.length; region++) {
      const father = this.parent[region];
      owners.push(this.iteration[father] > this.scales[scale] ? region : owners[father]);
    }
    return owners;
  }

  /** The regions that have pixels of their own at a scale. */
  partition(scale) {
    const owners = this.owners(scale);
    this.used ??= [...new Set(this.labels.cells)];
    return new Set(this.used.map((label) => owners[label]));
  }

  /** The coarsest scale with at least so many regions, or else the finest. */
  scaleWith(count) {
    const scale = this.scales.findIndex((_, each) => this.partition(each).size >= count);
    return scale < 0 ? this.scales.length - 1 : scale;
  }

  borders(scale) {
    const owners = this.owners(scale);
    return trace({ ...this.labels, cells: this.labels.cells.map((label) => owners[label] + 1) });
  }

  /** The region under a point, given in fractions. */
  at(x, y, scale) {
    const { width, height, cells } = this.labels;
    const index = (fraction, size) => Math.min(size - 1, Math.floor(fraction * size));
    return this.owners(scale)[cells[index(y, height) * width + index(x, width)]];
  }

  outline(region) {
    if (!this.#outlines.has(region)) {
      const cells = this.labels.cells.map((label) => label >= region && label < this.end[region]);
      this.#outlines.set(region, trace({ ...this.labels, cells }));
    }
    return this.#outlines.get(region);
  }

  box(region) {
    return ["left", "top", "right", "bottom"].map((edge) => this.properties[edge][region]);
  }
}
