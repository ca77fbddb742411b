// Which regions the graph shows, and where. A layout is `{places, sons, pairs, note}`: each region's [column, row],
// those to join to their fathers, the neighbours to join, and a word on what was left out. Structures have places too,
// by their ids, and `covers` joins them to regions.

const MOST_IN_TREE = 40;
const MOST_SONS = 5;
const MOST_NEIGHBORS = 6;

const leftToRight = (tree, regions) => [...regions].sort((a, b) => tree.centre(a) - tree.centre(b));

export const shownNeighbors = (tree, region) => tree.neighbors[region].slice(0, MOST_NEIGHBORS);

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

/** The tree from the root down to the regions of a scale, and to the marked region and its neighbours. */
export function downToScale(tree, scale, marked) {
  const all = [...new Set(tree.owners(scale))];
  // A father is larger than his sons, so the largest regions are a tree themselves.
  const kept = new Set(all.sort((a, b) => tree.properties.area[b] - tree.properties.area[a]).slice(0, MOST_IN_TREE));
  const note = all.length > kept.size ? `The ${kept.size} largest of ${all.length}` : "";
  const near = marked === null ? [] : shownNeighbors(tree, marked);
  for (const region of [marked ?? 0, ...near].flatMap((each) => tree.line(each))) kept.add(region);
  const places = new Map([[0, [0, 0]]]);
  descend(tree, places, [0], (father) => tree.sons[father].filter((son) => kept.has(son)));
  const leaves = new Set([...places.keys()].filter((region) => !tree.sons[region].some((son) => kept.has(son))));
  const amongLeaves = [...leaves].flatMap((region) =>
    tree.neighbors[region].filter((other) => other > region && leaves.has(other)).map((other) => [region, other]),
  );
  const sons = [...places.keys()].slice(1);
  return { places, sons, pairs: marked ? near.map((other) => [marked, other]) : amongLeaves, note };
}

/** A region with its father above, its sons below, and its largest neighbours to either side. */
export function around(tree, region) {
  const places = new Map([[region, [0, 0]]]);
  if (region) places.set(tree.parent[region], [0, -1.3]);
  const sons = leftToRight(tree, tree.sons[region].slice(0, MOST_SONS));
  const neighbors = leftToRight(tree, shownNeighbors(tree, region));
  const half = Math.floor(neighbors.length / 2);
  const reach = Math.max(2, (sons.length + 1) / 2);
  sons.forEach((son, n) => places.set(son, [n - (sons.length - 1) / 2, 1.3]));
  [neighbors.slice(0, half), neighbors.slice(half)].forEach((side, isRight) => {
    side.sort((a, b) => tree.centre(a, 1) - tree.centre(b, 1));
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

/** The regions that a structure covers, the largest first. */
const coveredBy = (tree, structure) =>
  Object.keys(structure.covers)
    .map((id) => Number(id.split(":")[1]))
    .filter((region) => tree.has(region))
    .sort((a, b) => tree.properties.area[b] - tree.properties.area[a]);

/** A structure above the regions that it covers. */
export function beneath(tree, structure) {
  const covered = coveredBy(tree, structure);
  const regions = leftToRight(tree, covered.slice(0, MOST_NEIGHBORS));
  const places = new Map(regions.map((region, n) => [region, [n - (regions.length - 1) / 2, 1.3]]));
  const pairs = regions.flatMap((one) =>
    tree.neighbors[one].filter((other) => other > one && places.has(other)).map((other) => [one, other]),
  );
  const note = covered.length > regions.length ? `The largest ${regions.length} of ${covered.length} regions` : "";
  return { places, sons: [], pairs, note };
}

/** Put a row of structures beside a layout's regions. Each is joined to those that it covers, or that hold them. */
export function withStructures(tree, layout, structures, marked) {
  const joined = structures.map((structure) => {
    const holders = coveredBy(tree, structure).map((region) =>
      tree.line(region).find((each) => layout.places.has(each)),
    );
    return [structure, [...new Set(holders)].filter((region) => region !== undefined)];
  });
  const shown = joined
    .filter(([structure, regions]) => regions.length || structure.id === marked)
    .slice(0, MOST_IN_TREE);
  const spots = [[0, 0], ...layout.places.values()];
  const places = new Map(layout.places);
  const [right, bottom] = [0, 1].map((axis) => Math.max(...spots.map((spot) => spot[axis])));
  const top = Math.min(...spots.map((spot) => spot[1]));
  const inColumn = Math.max(2, Math.floor(bottom - top) + 1);
  shown.forEach(([{ id }], n) =>
    places.set(
      id,
      id === marked && !layout.sons.length
        ? [0, 0]
        : [right + 1.5 + Math.floor(n / inColumn), top + 1.15 * (n % inColumn)],
    ),
  );
  return { ...layout, places, covers: shown.flatMap(([{ id }, regions]) => regions.map((region) => [id, region])) };
}
