// The region graph of a picture or a volume, as the API sends it once. Nothing here asks the server.

import { decode, pathOf, shapeOf, valueAt } from "../grids.js";

// Among many regions one more is hardly seen, so each scale undoes about this many times the merges of the last.
const GROWTH = 1.08;

export class Tree {
  #owners = new Map();
  #tallies = new Map();

  constructor({ labels, clicks, parent, end, iteration, neighbors, boxes, properties }) {
    Object.assign(this, { labels: decode(labels, Int32Array), clicks: decode(clicks, Int32Array) });
    Object.assign(this, { parent, end, iteration, boxes, properties, used: [...new Set(labels.values)] });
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

  holds(region, other) {
    return other >= region && other < this.end[region];
  }

  /** A region and its fathers, up to the root. */
  line(region) {
    return region ? [region, ...this.line(this.parent[region])] : [0];
  }

  /** For each label, the region that shows it at a scale. */
  owners(scale) {
    if (!this.#owners.has(scale)) {
      const owners = [0];
      for (let region = 1; region < this.parent.length; region++) {
        const father = this.parent[region];
        owners.push(this.iteration[father] > this.scales[scale] ? region : owners[father]);
      }
      this.#owners.set(scale, owners);
    }
    return this.#owners.get(scale);
  }

  /** The regions that have pixels of their own at a scale. */
  partition(scale) {
    const owners = this.owners(scale);
    return new Set(this.used.map((label) => owners[label]));
  }

  /** The coarsest scale with at least so many regions, or else the finest. */
  scaleWith(count) {
    const scale = this.scales.findIndex((_, each) => this.partition(each).size >= count);
    return scale < 0 ? this.scales.length - 1 : scale;
  }

  borders(scale, view) {
    const owners = this.owners(scale);
    return pathOf(this.labels, view, `scale ${scale}`, (label) => owners[label] + 1);
  }

  /** The region under a point at a scale or, with none, the one that a search by that point would mark. */
  at(point, scale) {
    return scale === null ? valueAt(this.clicks, point) : this.owners(scale)[valueAt(this.labels, point)];
  }

  outline(region, view) {
    return pathOf(this.labels, view, region, (label) => this.holds(region, label));
  }

  /** How many of a region's voxels lie at each level of an axis. */
  profile(region, axis) {
    const shape = shapeOf(this.labels);
    const count = shape[axis];
    if (!this.#tallies.has(axis)) {
      const tally = new Uint32Array((this.parent.length + 1) * count);
      const stride = [shape[1] * shape[2], shape[2], 1][axis];
      this.labels.cells.forEach((label, n) => tally[(label + 1) * count + (Math.floor(n / stride) % count)]++);
      for (let n = count; n < tally.length; n++) tally[n] += tally[n - count];
      this.#tallies.set(axis, tally);
    }
    const tally = this.#tallies.get(axis);
    return Array.from(
      { length: count },
      (_, level) => tally[this.end[region] * count + level] - tally[region * count + level],
    );
  }

  /** The view along an axis that shows most of a region. */
  bestView(region, axis) {
    const profile = this.profile(region, axis);
    return { axis, level: (profile.indexOf(Math.max(...profile)) + 0.5) / profile.length };
  }

  /** How far across, or else down, the middle of a region's box lies. */
  centre(region, down = 0) {
    const box = this.boxes[region];
    return (box[down] + box[down + box.length / 2]) / 2;
  }
}
