// A search as the address holds it. An example is written `ID`, `ID:REGION`, `ID~STRUCTURE` or
// `ID@LEFT,TOP,RIGHT,BOTTOM`.

import { get, imagePath, post } from "./api.js";
import { usable } from "./filters.js";
import { useAnswer } from "./state/answers.js";
import { revision, settled } from "./state/live.js";
import { href, jsonParam, wholeParam } from "./state/route.js";

export const PAGE = 24;
export const MOST = 192;
const OPTION = "option.";

export function parseExample(text) {
  const [, id, region, structure, box] = text.match(/^([^:~@]*)(?::(\d+))?(?:~([^@]*))?(?:@(.*))?/);
  return { id, region: region ? Number(region) : undefined, structure, box: box?.split(",").map(Number) };
}

export function exampleText({ id, region, structure, box }) {
  if (box) return `${id}@${box}`;
  return structure ? `${id}~${structure}` : region != null ? `${id}:${region}` : id;
}

export const exampleHref = ({ id, region, structure, box }) =>
  href(`image/${id}`, { region: box ? null : region, structure, box: box?.length === 4 ? box.join() : null });

export const isMarked = ({ region, structure, box }) => Boolean(box || structure || region != null);

export const optionParam = (name) => OPTION + name;

/** The body of a search request. A bad result is left out by the server, so that another slice can take its place. */
export function searchOf(params) {
  if (!params.has("like")) throw new Error("This address names no image to search with.");
  const options = [...params].filter(([name]) => name.startsWith(OPTION));
  const unlike = params.getAll("unlike").map(parseExample);
  return {
    ...Object.fromEntries(options.map(([name, value]) => [name.slice(OPTION.length), value])),
    like: params.getAll("like").map(parseExample),
    unlike,
    without: unlike.map((example) => example.id),
    where: usable(jsonParam(params, "where")),
    k: Math.min(wholeParam(params, "k") || PAGE, MOST),
    method: params.get("method"),
    other_patients: params.has("others") && "first",
    per_series: params.has("slices") ? 0 : 1,
  };
}

/** The same search, among these hits alone. A filter finds a volume by its slices. */
export function among(search, hits) {
  const key = hits[0].volume === hits[0].id ? "in_volume" : "id";
  return { ...search, where: { [key]: hits.map((hit) => hit.id) }, without: [], k: hits.length, per_series: 0 };
}

/** `{hits, more}`, without the query itself. */
export function useResults(search, options) {
  async function load(signal) {
    const found = await post("search", { ...search, k: search.k + 2, outlines: true, patients: true }, signal);
    const hits = found.filter((hit) => hit.id !== search.like[0].id);
    return { hits: hits.slice(0, search.k), more: hits.length > search.k };
  }
  return useAnswer(search && ["search", search], load, { follows: settled, weight: 4, ...options });
}

export const isStored = (id) => !id.startsWith("upload-");

export const useImage = (id) =>
  useAnswer(id && ["image", id], (signal) => get(imagePath(id), {}, signal), {
    follows: id && isStored(id) ? revision : null,
  });

export const verdictOf = (params, id) =>
  ["like", "unlike"].find((side) => params.getAll(side).some((text) => parseExample(text).id === id));

/** The changes to an address that put a hit on a side, "like" or "unlike", or on neither. */
export function judged(params, hit, side) {
  const list = (name) => [
    ...params.getAll(name).filter((text) => parseExample(text).id !== hit.id),
    ...(name === side ? [exampleText({ id: hit.id, box: hit.box })] : []),
  ];
  return { like: list("like"), unlike: list("unlike") };
}
