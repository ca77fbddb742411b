// A picture or a volume, loaded so that it can be shown in any view without a request, and its structures.

import { useMemo } from "preact/hooks";
import { get, imagePath, previewUrl, withQuery } from "../api.js";
import { cut, decode, shapeOf } from "../grids.js";
import { COLOURS } from "../picture.js";
import { isStored, useImage } from "../query.js";
import { useAnswer } from "../state/answers.js";
import { send, useWrites } from "../state/outbox.js";
import { isVolume } from "../words.js";
import { Tree } from "./tree.js";

const SECTION_SIDE = 512;

class Flat {
  constructor(image, img) {
    Object.assign(this, { image, img, grid: { width: img.naturalWidth, height: img.naturalHeight } });
  }

  size = () => [this.grid.width, this.grid.height];

  paint(canvas) {
    [canvas.width, canvas.height] = this.size();
    canvas.getContext("2d").drawImage(this.img, 0, 0);
  }
}

class Solid {
  #section = document.createElement("canvas");

  constructor(image, { shape, grey, ...rest }) {
    const text = atob(grey);
    const cells = new Uint8Array(text.length);
    for (let n = 0; n < text.length; n++) cells[n] = text.charCodeAt(n);
    Object.assign(this, {
      image,
      ...rest,
      solid: true,
      grid: { depth: shape[0], height: shape[1], width: shape[2], cells },
    });
  }

  /** In square pixels. */
  size({ axis }) {
    const lengths = shapeOf(this.grid).map((count, each) => count * this.spacing[each]);
    const sides = lengths.filter((_, each) => each !== axis).reverse();
    return sides.map((side) => Math.max(1, Math.round((SECTION_SIDE * side) / Math.max(...sides))));
  }

  paint(canvas, view) {
    const { width, height, cells } = cut(this.grid, view);
    const pixels = new ImageData(width, height);
    const words = new Uint32Array(pixels.data.buffer);
    for (let n = 0; n < cells.length; n++) words[n] = 0xff000000 | (cells[n] * 0x010101);
    Object.assign(this.#section, { width, height }).getContext("2d").putImageData(pixels, 0, 0);
    [canvas.width, canvas.height] = this.size(view);
    canvas.getContext("2d").drawImage(this.#section, 0, 0, canvas.width, canvas.height);
  }
}

/** A scan has its `image`, the `grid` on which outlines are drawn, and a `size` and a way to `paint` for each view. */
export function useScan(id) {
  const described = useImage(id);
  const image = described.value;
  async function load(signal) {
    if (isVolume(image)) return new Solid(image, await get(`${imagePath(id)}/voxels`, {}, signal));
    const img = Object.assign(new Image(), { src: previewUrl(id) });
    await img
      .decode()
      .catch(() => Promise.reject(Object.assign(new Error("The picture did not arrive."), { passing: true })));
    return new Flat(image, img);
  }
  // A volume's stamp changes when it gains or loses a slice.
  const scanned = useAnswer(image && ["scan", id, image.stamp], load, { follows: null, weight: 30 });
  return image ? scanned : { ...described, last: scanned.last };
}

export function useTree(id) {
  const image = useImage(id).value;
  const load = async (signal) => Object.assign(new Tree(await get(`${imagePath(id)}/regions`, {}, signal)), { id });
  return useAnswer(image && ["tree", id, image.stamp], load, { follows: null, weight: 30 });
}

/** A name keeps its colour from image to image, unless another there has taken it. */
function coloured(structures) {
  const taken = new Set();
  return structures.map((structure) => {
    let place = [...structure.name].reduce((sum, letter) => (31 * sum + letter.codePointAt(0)) % 9973, 0);
    const palette = COLOURS.slice(1);
    while (taken.has(place % palette.length) && taken.size < palette.length) place++;
    taken.add(place % palette.length);
    return { ...structure, colour: palette[place % palette.length], mask: decode(structure.outline) };
  });
}

/** An image's structures, each with its `mask` and `colour`. One whose verdict is on its way is `judged` already. */
export function useStructures(id) {
  const load = async (signal) => coloured(await get(`${imagePath(id)}/structures`, {}, signal));
  const answer = useAnswer(id && isStored(id) && ["structures", id], load, { weight: 10 });
  const verdicts = useVerdicts();
  const given = answer.value?.map((each) => verdicts.get(stampOf(each)));
  const structures = useMemo(
    () =>
      (answer.value ?? [])
        .map((each, n) => ({ ...each, judged: given[n] }))
        .filter((each) => !["reject", "delete"].includes(each.judged)),
    [answer.value, given?.join()],
  );
  return { ...answer, structures };
}

export const stampOf = ({ id, version }) => `${id} ${version}`;

/** By stamp, the verdicts that were given, whether or not the lists show them yet. */
export function useVerdicts() {
  const writes = useWrites().filter((write) => write.subject);
  // An outline can come back to an earlier version, though never to being found.
  const latest = new Map(writes.map((write) => [write.subject, write]));
  const holding = writes.filter((write) => latest.get(write.subject) === write || write.stamp?.includes(" found-"));
  return new Map(holding.map((write) => [write.stamp, write.verdict]));
}

/** "accept", "reject" or "delete". It holds only for the version that was looked at. */
export function judge(structure, verdict) {
  const { id, version, name, image, volume } = structure;
  const request =
    verdict === "delete"
      ? { path: withQuery(`structures/${id}`, { version }), method: "DELETE" }
      : { path: `structures/${id}/verdict`, body: { verdict, version } };
  send({
    ...request,
    stamp: stampOf(structure),
    verdict,
    subject: `${image ?? volume} ${name}`,
    what: `Storing your verdict on “${name}”`,
  });
}
