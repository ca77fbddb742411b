// Where in a volume one looks: the main plane, and a voxel through which all three run. It lies in the address.

import { cellOf, shapeOf, within } from "../grids.js";
import { numbersParam, remember, route, wholeParam } from "../state/route.js";

export const PLANES = ["Axial", "Coronal", "Sagittal"];

/** `start` is the place, as fractions along (z, y, x), to show if the address names none. A picture has no `view`. */
export function positionOf(scan, start, params = route.value.params) {
  if (!scan.solid) return { view: null };
  const shape = shapeOf(scan.grid);
  const usual = start?.map((fraction, axis) => cellOf(fraction, shape[axis])) ?? [...scan.middle];
  if (scan.slices.includes(params.get("slice") ?? "")) usual[scan.axis] = scan.slices.indexOf(params.get("slice"));
  const bounded = (voxel) => voxel.map((index, axis) => within(Math.round(index), 0, shape[axis] - 1));
  const at = bounded(numbersParam(params, "at", 3) ?? usual);
  const axis = Math.min(2, wholeParam(params, "plane") ?? scan.axis);
  const viewAlong = (each) => ({ axis: each, level: (at[each] + 0.5) / shape[each] });
  const moveTo = (along, index) => remember({ at: bounded(positionOf(scan, start).at.with(along, index)).join() });
  return {
    at,
    axis,
    shape,
    view: viewAlong(axis),
    viewAlong,
    moveTo,
    scroll: (along, steps) => moveTo(along, positionOf(scan, start).at[along] + steps),
    /** Put all three planes through a point `[x, y, z]`. */
    centreOn: (point) =>
      remember({
        at: point
          .toReversed()
          .map((fraction, each) => cellOf(fraction, shape[each]))
          .join(),
      }),
    turnTo: (plane) => remember({ plane }),
  };
}
