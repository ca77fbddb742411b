// Stepping from region to region. It remembers enough for repeated steps to make sense.

export class Walker {
  #sonLeft = new Map();
  #round = { centre: null, at: null };

  constructor(tree) {
    this.tree = tree;
  }

  father(region) {
    if (!region) return undefined;
    this.#sonLeft.set(this.tree.parent[region], region);
    return this.tree.parent[region];
  }

  /** The son from which the father was reached, or else the largest. */
  son(region) {
    return this.#sonLeft.get(region) ?? this.tree.sons[region][0];
  }

  brother(region, direction) {
    return region ? next(this.tree.sons[this.tree.parent[region]], region, direction) : undefined;
  }

  /** Steps in a row go round the neighbours of the region where they began, and then back to it. */
  neighbor(region, direction) {
    const centre = this.#round.at === region ? this.#round.centre : region;
    this.#round = { centre, at: next([centre, ...this.tree.neighbors[centre]], region, direction) };
    return this.#round.at;
  }
}

const next = (list, item, direction) => list.at((list.indexOf(item) + direction) % list.length);
