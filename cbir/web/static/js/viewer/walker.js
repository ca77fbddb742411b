// Stepping from region to region. It remembers enough for repeated steps to make sense.

import { shownNeighbors } from "./layout.js";

export class Walker {
  /** The smallest region under the last click, or the one from which a father was reached. */
  aim = null;
  #visits = [];

  constructor(tree) {
    this.tree = tree;
  }

  father(region) {
    if (!region) return undefined;
    if (this.aim === null || !this.tree.holds(region, this.aim)) this.aim = region;
    return this.tree.parent[region];
  }

  /** The son towards the aim, or else the largest. */
  son(region) {
    const sons = this.tree.sons[region];
    return sons.find((son) => this.tree.holds(son, this.aim)) ?? sons[0];
  }

  brother(region, direction) {
    const sons = this.tree.sons[this.tree.parent[region]];
    return region ? sons.at((sons.indexOf(region) + direction) % sons.length) : undefined;
  }

  /** One of the neighbours that the graph shows: the one visited longest ago or, going back, last. */
  neighbor(region, direction) {
    this.#visits.push(region);
    const visited = (other) => direction * this.#visits.lastIndexOf(other);
    return shownNeighbors(this.tree, region).sort((a, b) => visited(a) - visited(b))[0];
  }
}
