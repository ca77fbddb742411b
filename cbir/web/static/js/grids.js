// Grids of numbers over an upright picture or volume: `{width, height, depth, cells}`, and SVG paths from them.
// Points are `[x, y, z]` in fractions. A view of a volume is `{axis, level}`: an axis of (z, y, x), and a fraction of it.
// A picture's view is null.

/** From the API's run-length `Map`. */
export function decode({ width, height, depth, values, lengths }, Cells = Uint8Array) {
  const cells = new Cells(width * height * (depth ?? 1));
  let start = 0;
  values.forEach((value, run) => cells.fill(value, start, (start += lengths[run])));
  return { width, height, depth, cells };
}

export function encode({ width, height, depth, cells }) {
  const [values, lengths] = [[], []];
  for (let start = 0, end = 1; end <= cells.length; end++) {
    if (end < cells.length && cells[end] === cells[start]) continue;
    values.push(cells[start]);
    lengths.push(end - start);
    start = end;
  }
  return { width, height, depth, values, lengths };
}

export const within = (value, low, high) => Math.min(high, Math.max(low, value));

export const cellOf = (fraction, count) => within(Math.floor(fraction * count), 0, count - 1);

export const shapeOf = ({ width, height, depth }) => [depth ?? 1, height, width];

export function valueAt(grid, [x, y, z = 0]) {
  const [depth, height, width] = shapeOf(grid);
  return grid.cells[(cellOf(z, depth) * height + cellOf(y, height)) * width + cellOf(x, width)];
}

/** The point that lies so far across and down a view. The head is up, or else the front. */
export function pointIn(view, [across, down]) {
  if (!view?.axis) return [across, down, view?.level];
  return view.axis === 1 ? [across, view.level, 1 - down] : [view.level, across, 1 - down];
}

/** Where a view's cells lie among the grid's: that in a column and a row is at `first + column * across + row * down`. */
export function sheet(grid, view) {
  const [depth, height, width] = shapeOf(grid);
  const [area, level] = [width * height, view ? cellOf(view.level, shapeOf(grid)[view.axis]) : 0];
  if (!view?.axis) return { width, height, first: level * area, across: 1, down: width };
  const upright = { height: depth, down: -area };
  return view.axis === 1
    ? { ...upright, width, first: (depth - 1) * area + level * width, across: 1 }
    : { ...upright, width: height, first: (depth - 1) * area + level, across: width };
}

/** The flat grid that a view shows. */
export function cut(grid, view) {
  if (!view) return grid;
  const { width, height, first, across, down } = sheet(grid, view);
  const cells = new grid.cells.constructor(width * height);
  for (let row = 0; row < height; row++) {
    for (let column = 0; column < width; column++) {
      cells[row * width + column] = grid.cells[first + row * down + column * across];
    }
  }
  return { width, height, cells };
}

const traced = new WeakMap();
const MOST_TRACED = 300;

/** The path round a grid's cut, whose numbers are first put through `recode`, which `name` stands for. */
export function pathOf(grid, view, name, recode) {
  if (!(traced.get(grid)?.size < MOST_TRACED)) traced.set(grid, new Map());
  const [paths, key] = [traced.get(grid), `${view?.axis} ${sheet(grid, view).first} ${name}`];
  if (!paths.has(key)) {
    const flat = cut(grid, view);
    paths.set(key, trace(recode ? { ...flat, cells: flat.cells.map(recode) } : flat));
  }
  return paths.get(key);
}

/** For each axis, the fraction at which most of a mask lies. `holds` says which numbers are the mask's. */
export function densest(grid, holds = Boolean) {
  const [depth, height, width] = shapeOf(grid);
  const counts = [depth, height, width].map((length) => new Uint32Array(length));
  for (let z = 0, n = 0; z < depth; z++) {
    for (let y = 0; y < height; y++) {
      for (let x = 0; x < width; x++) if (holds(grid.cells[n++])) (counts[0][z]++, counts[1][y]++, counts[2][x]++);
    }
  }
  return counts.map((each) => (each.indexOf(Math.max(...each)) + 0.5) / each.length);
}

// A pixel's sides, clockwise from its top: the step along each, and where its middle lies in the pixel.
const STEP_X = [1, 0, -1, 0];
const STEP_Y = [0, 1, 0, -1];
const MIDDLE_X = [0.5, 1, 0.5, 0];
const MIDDLE_Y = [0, 0.5, 1, 0.5];

/** One path round every patch of equal numbers other than 0, holes included. */
export function trace({ width, height, cells }) {
  const at = (x, y) => (x < 0 || y < 0 || x >= width || y >= height ? 0 : cells[y * width + x]);
  const seen = new Uint8Array(cells.length);

  function follow(x, y, side, number) {
    const points = [];
    while (!(seen[y * width + x] & (1 << side))) {
      seen[y * width + x] |= 1 << side;
      points.push([(x + MIDDLE_X[side]) / width, (y + MIDDLE_Y[side]) / height]);
      const outward = (side + 3) % 4;
      const [aheadX, aheadY] = [x + STEP_X[side], y + STEP_Y[side]];
      const [cornerX, cornerY] = [aheadX + STEP_X[outward], aheadY + STEP_Y[outward]];
      if (at(aheadX, aheadY) !== number) side = (side + 1) % 4;
      else if (at(cornerX, cornerY) !== number) [x, y] = [aheadX, aheadY];
      else [x, y, side] = [cornerX, cornerY, outward];
    }
    return smoothed(points);
  }

  let path = "";
  for (let y = 0; y < height; y++) {
    for (let x = 0; x < width; x++) {
      // Every border has a top or a bottom side, so only those need be tried.
      const number = cells[y * width + x];
      if (number && at(x, y - 1) !== number && !(seen[y * width + x] & 1)) path += follow(x, y, 0, number);
      if (number && at(x, y + 1) !== number && !(seen[y * width + x] & 4)) path += follow(x, y, 2, number);
    }
  }
  return path;
}

function smoothed(points) {
  const corners = points.map((point, n) => {
    const [before, after] = [points.at(n - 1), points[(n + 1) % points.length]];
    return point.map((value, axis) => ((before[axis] + 2 * value + after[axis]) / 4).toFixed(4));
  });
  return `M${corners.join(" ")}Z`;
}

export const boxPath = ([left, top, right, bottom]) => `M${left},${top}H${right}V${bottom}H${left}Z`;

/** An image's `turn` as [axis, flipped] for the rows and the columns of the upright picture. */
const turnOf = (image) =>
  [...(image.turn ?? "+0+1").matchAll(/([+-])(\d)/g)].map(([, sign, axis]) => [+axis, sign === "-"]);

const spanOf = (box, axis) => [box[1 - axis], box[3 - axis]];
const flipped = ([low, high], flip) => (flip ? [1 - high, 1 - low] : [low, high]);
const boxOf = ([[top, bottom], [left, right]]) => [left, top, right, bottom];

/** A box in the pixels of an image's file, as fractions of the upright picture. */
export function fractions(box, image) {
  const scaled = box.map((edge, n) => edge / (n % 2 ? image.height : image.width));
  return boxOf(turnOf(image).map(([axis, flip]) => flipped(spanOf(scaled, axis), flip)));
}

export function pixels(box, image) {
  const spans = [];
  turnOf(image).forEach(([axis, flip], upright) => (spans[axis] = flipped(spanOf(box, upright), flip)));
  return boxOf(spans).map((edge, n) => Math.round(edge * (n % 2 ? image.height : image.width)));
}
