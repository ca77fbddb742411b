// Which regions the graph shows, and where. A layout is `{places, sons, pairs, note}`: each region's [column, row],
// those to join to their fathers, the neighbours to join, and a word on what was left out.

const MOST_IN_TREE = 40;
const MOST_SONS = 5;
const MOST_NEIGHBORS = 6;

const leftToRight = (tree, regions) => [...regions].sort((a, b) => tree.properties.x[a] - tree.properties.x[b]);

/** Add rows below `row`, each son as nearly under his father as his cousins allow. */
function descend(tree, places, row, sonsOf) {
  while (row.length) {
    const wishes = row.flatMap((father) => {
      const [column, depth] = places.get(father);
      const sons = leftToRight(tree, sonsOf(father));
      return sons.map((son, n) => [son, column + n - (sons.length - 1) / 2, depth + 1]);
    });
    let edge = -Infinity;
    const columns = wishes.map(([, wish]) => (edge = Math.max(wish, edge + 1)));
    const pushed = columns.reduce((sum, column, n) => sum + column - wishes[n][1], 0) / wishes.length;
    wishes.forEach(([son, , depth], n) => places.set(son, [columns[n] - pushed, depth]));
    row = wishes.map(([son]) => son);
  }
}

/** The tree from the root down to the regions of a scale. */
export function downToScale(tree, scale) {
  const all = [...new Set(tree.owners(scale))];
  // A father is larger than his sons, so the largest regions are a tree themselves.
  const kept = new Set(all.sort((a, b) => tree.properties.area[b] - tree.properties.area[a]).slice(0, MOST_IN_TREE));
  const places = new Map([[0, [0, 0]]]);
  descend(tree, places, [0], (father) => tree.sons[father].filter((son) => kept.has(son)));
  const leaves = new Set([...places.keys()].filter((region) => !tree.sons[region].some((son) => kept.has(son))));
  const pairs = [...leaves].flatMap((region) =>
    tree.neighbors[region].filter((other) => other > region && leaves.has(other)).map((other) => [region, other]),
  );
  const sons = [...places.keys()].slice(1);
  return { places, sons, pairs, note: all.length > kept.size ? `The ${kept.size} largest of ${all.length}` : "" };
}

/** A region with its father above, its sons below, and its largest neighbours to either side. */
export function around(tree, region) {
  const places = new Map([[region, [0, 0]]]);
  if (region) places.set(tree.parent[region], [0, -1.3]);
  const sons = leftToRight(tree, tree.sons[region].slice(0, MOST_SONS));
  const neighbors = leftToRight(tree, tree.neighbors[region].slice(0, MOST_NEIGHBORS));
  const half = Math.floor(neighbors.length / 2);
  const reach = Math.max(2, (sons.length + 1) / 2);
  sons.forEach((son, n) => places.set(son, [n - (sons.length - 1) / 2, 1.3]));
  [neighbors.slice(0, half), neighbors.slice(half)].forEach((side, isRight) => {
    side.sort((a, b) => tree.properties.y[a] - tree.properties.y[b]);
    side.forEach((other, n) => places.set(other, [isRight ? reach : -reach, 0.9 * (n - (side.length - 1) / 2)]));
  });
  const cuts = Object.entries({ sons, neighbours: neighbors }).flatMap(([name, shown]) => {
    const count = (name === "sons" ? tree.sons : tree.neighbors)[region].length;
    return count > shown.length ? [`${shown.length} of ${count} ${name}`] : [];
  });
  const pairs = neighbors.map((other) => [region, other]);
  const brothers = neighbors.filter((other) => tree.parent[other] === tree.parent[region]);
  const joined = [...sons, ...brothers, ...(region ? [region] : [])];
  return { places, sons: joined, pairs, note: cuts.length ? `The largest ${cuts.join(" and ")}` : "" };
}
