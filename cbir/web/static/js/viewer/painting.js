// Changes to a mask. Each sets cells to `value`, 1 or 0, in the mask that it is given.

import { cellOf, shapeOf, sheet } from "../grids.js";

export const copyOf = (mask) => ({ ...mask, cells: mask.cells.slice() });

/** The cells of a view whose centres lie in a box and pass a `test`. */
function paint(mask, view, [left, top, right, bottom], value, test) {
  const { width, height, first, across, down } = sheet(mask, view);
  for (let row = cellOf(top, height); row <= cellOf(bottom, height); row++) {
    for (let column = cellOf(left, width); column <= cellOf(right, width); column++) {
      if (test((column + 0.5) / width, (row + 0.5) / height)) mask.cells[first + row * down + column * across] = value;
    }
  }
}

export function paintBox(mask, view, box, value) {
  paint(mask, view, box, value, (x, y) => x >= box[0] && y >= box[1] && x <= box[2] && y <= box[3]);
}

/** A brush's sweep between two spots. `radii` are its own, in fractions across and down. */
export function paintStroke(mask, view, from, to, radii, value) {
  const { width, height } = sheet(mask, view);
  const [wide, high] = [Math.max(radii[0], 0.71 / width), Math.max(radii[1], 0.71 / height)];
  const [dx, dy] = [(to[0] - from[0]) / wide, (to[1] - from[1]) / high];
  const box = [
    Math.min(from[0], to[0]) - wide,
    Math.min(from[1], to[1]) - high,
    Math.max(from[0], to[0]) + wide,
    Math.max(from[1], to[1]) + high,
  ];
  paint(mask, view, box, value, (x, y) => {
    const [u, v] = [(x - from[0]) / wide, (y - from[1]) / high];
    const along = Math.min(1, Math.max(0, (u * dx + v * dy) / (dx * dx + dy * dy) || 0));
    return Math.hypot(u - along * dx, v - along * dy) <= 1;
  });
}

/** In a volume, a region reaches through all of its slices. */
export function paintRegion(mask, tree, region, value) {
  const [ours, theirs] = [shapeOf(mask), shapeOf(tree.labels)];
  const [levels, rows, columns] = ours.map((count, axis) =>
    Array.from({ length: count }, (_, n) => cellOf((n + 0.5) / count, theirs[axis])),
  );
  let n = 0;
  for (const level of levels) {
    for (const row of rows) {
      const first = (level * theirs[1] + row) * theirs[2];
      for (const column of columns) {
        if (tree.holds(region, tree.labels.cells[first + column])) mask.cells[n] = value;
        n++;
      }
    }
  }
}

/** Whatever the mask encloses in a view. */
export function fillHoles(mask, view) {
  const { width, height, first, across, down } = sheet(mask, view);
  const outside = new Uint8Array(width * height);
  const open = [];
  function reach(column, row) {
    if (column < 0 || row < 0 || column >= width || row >= height) return;
    if (outside[row * width + column] || mask.cells[first + row * down + column * across]) return;
    outside[row * width + column] = 1;
    open.push([column, row]);
  }
  for (let column = 0; column < width; column++) (reach(column, 0), reach(column, height - 1));
  for (let row = 0; row < height; row++) (reach(0, row), reach(width - 1, row));
  while (open.length) {
    const [column, row] = open.pop();
    (reach(column - 1, row), reach(column + 1, row), reach(column, row - 1), reach(column, row + 1));
  }
  outside.forEach(
    (reached, n) => reached || (mask.cells[first + Math.floor(n / width) * down + (n % width) * across] = 1),
  );
}
