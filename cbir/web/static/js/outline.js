// From maps of numbers to SVG paths, in fractions of the picture.

/** The API's run-length `Map` as `{width, height, cells}`. */
export function decode({ width, height, values, lengths }) {
  const cells = new Int32Array(width * height);
  let start = 0;
  values.forEach((value, run) => cells.fill(value, start, (start += lengths[run])));
  return { width, height, cells };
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

/** A box in the pixels of an image's file, as fractions. */
export const fractions = (box, image) => box.map((edge, n) => edge / (n % 2 ? image.height : image.width));

export const pixels = (box, image) => box.map((edge, n) => Math.round(edge * (n % 2 ? image.height : image.width)));
