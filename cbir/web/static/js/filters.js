// Filters on images' properties. They live in the address's `where`, as the API takes it.

import { get } from "./api.js";
import { h, loading, put } from "./dom.js";
import { changed, go } from "./route.js";
import { keyName, valueText } from "./words.js";

const NOT_OFFERED = ["id", "path", "digest"];
const MOST_VALUES = 200;
const FEW_NUMBERS = 12;
const chosenKeys = new Set();
const answers = new Map();

/** Counting reads every image, so an answer serves for a minute or until `forgetCounts`. */
function remembered(path, query = {}) {
  const key = JSON.stringify([path, query]);
  if (!answers.has(key)) {
    answers.set(key, get(path, query));
    answers.get(key).catch(() => answers.delete(key));
    setTimeout(() => answers.delete(key), 60000);
  }
  return answers.get(key);
}

export const forgetCounts = () => answers.clear();

/** A section for each key in use, chosen or `usual`. A usual key that no image has stays out of sight. */
export async function filters(where, usual = []) {
  const section = (key) => facet(key, where, !(key in where) && !chosenKeys.has(key));
  const facets = [...new Set([...usual, ...chosenKeys, ...Object.keys(where)])].map(section);
  const sections = h(
    "div",
    {},
    facets.map((each) => each.section),
  );
  const more = h("select", { "aria-label": "Filter by" }, h("option", { value: "" }, "Filter by…"));
  more.addEventListener("change", () => {
    chosenKeys.add(more.value);
    sections.querySelector(`[data-facet="${CSS.escape(more.value)}"]`)?.remove();
    sections.append(section(more.value).section);
    more.value = "";
  });
  remembered("keys").then(
    (keys) =>
      more.append(...keys.filter((key) => !NOT_OFFERED.includes(key)).map((key) => new Option(keyName(key), key))),
    () => (more.disabled = true),
  );
  const clear = Object.keys(where).length > 0 && h("a.link", { href: addressWith({}) }, "Clear the filters");
  // Counts that come quickly are shown with the page, and slow ones do not hold it up.
  await Promise.race([
    Promise.allSettled(facets.map((each) => each.content)),
    new Promise((done) => setTimeout(done, 150)),
  ]);
  return h("div.filters", {}, sections, more, clear);
}

function addressWith(where) {
  const text = JSON.stringify(where);
  return changed({ where: text === "{}" ? null : text, page: null });
}

function facet(key, where, optional) {
  const { [key]: wanted, ...others } = where;
  const apply = (value) => go(addressWith({ ...others, [key]: value }));
  const section = h("section", { "data-facet": key });
  const content = remembered("values", { key, where: JSON.stringify(others), limit: MOST_VALUES }).then((counts) => {
    section.hidden = optional && !counts.length;
    const isRange = wanted?.min != null || wanted?.max != null;
    const numeric = counts.length > FEW_NUMBERS && counts.every(([value]) => typeof value === "number");
    if (isRange || (numeric && wanted === undefined)) return range(key, wanted ?? {}, apply);
    return choices(key, counts, wanted === undefined ? [] : [wanted].flat(), apply);
  });
  put(section, h("h2", {}, keyName(key)), loading(h("div.choices"), "Counting…", content));
  return { section, content };
}

function choices(key, counts, chosen, apply) {
  const absent = chosen.filter((value) => !counts.some(([each]) => each === value)).map((value) => [value, 0]);
  const rows = [...absent, ...counts].map(([value, count]) => {
    const next = chosen.includes(value) ? chosen.filter((each) => each !== value) : [...chosen, value];
    const box = h("input", {
      type: "checkbox",
      checked: chosen.includes(value),
      "data-key": `${key}=${value}`,
      onchange: () => apply(next.length ? next : undefined),
    });
    const text = valueText(value);
    return h("label.choice", { title: text }, box, h("span", {}, text), h("small", {}, count.toLocaleString("en")));
  });
  if (counts.length === MOST_VALUES) rows.push(h("p.hint", {}, `These are the ${MOST_VALUES} commonest.`));
  return rows.length ? rows : h("p.hint", {}, "None of these images has one.");
}

function range(key, wanted, apply) {
  const ends = Object.entries({ min: "from", max: "to" }).map(([name, word]) =>
    h("input", {
      type: "number",
      step: "any",
      name,
      value: wanted[name],
      placeholder: word,
      "aria-label": `${keyName(key)} ${word}`,
    }),
  );
  function onsubmit(event) {
    event.preventDefault();
    const given = ends.filter((end) => end.value).map((end) => [end.name, end.valueAsNumber]);
    apply(given.length ? Object.fromEntries(given) : undefined);
  }
  return h("form.range", { onsubmit }, ends, h("button.button", { "data-key": key }, "Set"));
}
