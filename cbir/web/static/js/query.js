// A search as the address holds it. An example is written `ID`, `ID:REGION` or `ID@LEFT,TOP,RIGHT,BOTTOM`.

import { get, imagePath, post } from "./api.js";
import { boxPath, decode, fractions, trace } from "./outline.js";
import { shape } from "./picture.js";
import { href, jsonParam } from "./route.js";

export const PAGE = 24;
export const MOST = 192;

export function parseExample(text) {
  const [name, box] = text.split("@");
  const [id, region] = name.split(":");
  return { id, region: region ? Number(region) : undefined, box: box?.split(",").map(Number) };
}

export const exampleText = ({ id, region, box }) => (box ? `${id}@${box}` : region != null ? `${id}:${region}` : id);

export const exampleHref = ({ id, region, box }) => href(`image/${id}`, { region, box: box?.join() });

/** The body of a search request. */
export function searchOf(params) {
  if (!params.has("like")) throw new Error("This address names no image to search with.");
  return {
    like: params.getAll("like").map(parseExample),
    unlike: params.getAll("unlike").map(parseExample),
    where: jsonParam(params, "where"),
    k: Math.min(Number(params.get("k")) || PAGE, MOST),
    method: params.get("method"),
    other_patients: params.has("others"),
    per_series: params.has("slices") ? 0 : 1,
  };
}

/** The same search, among these images alone. */
export const among = (search, ids) => ({ ...search, where: { id: ids }, k: ids.length, per_series: 0 });

/** The hits worth showing: not the query itself, nor those marked bad. */
export async function results(search, { outlines = true, signal } = {}) {
  const hidden = [search.like[0], ...(search.unlike ?? [])].map((example) => example.id);
  const hits = await post("search", { ...search, k: Math.min(search.k + hidden.length, 200), outlines }, signal);
  return hits.filter((hit) => !hidden.includes(hit.id)).slice(0, search.k);
}

/** The changes to an address that put a hit on one side, "like" or "unlike", or take it off if it is there. */
export function judged(search, hit, side) {
  const changes = {};
  for (const name of ["like", "unlike"]) {
    const others = search[name].filter((example) => example.id !== hit.id);
    const adding = name === side && others.length === search[name].length;
    changes[name] = [...others, ...(adding ? [hit] : [])].map(exampleText);
  }
  return changes;
}

export const regionOutline = async (id, region) => trace(decode(await get(`${imagePath(id)}/regions/${region}`)));

/** An example's image, and its mark as shapes. */
export async function drawnExample({ id, region, box }) {
  const [image, outline] = await Promise.all([get(imagePath(id)), region != null && regionOutline(id, region)]);
  const path = box ? boxPath(fractions(box, image)) : outline;
  return { image, shapes: path ? [shape(path, "marked")] : [] };
}
