// Filters on images' properties and structures. They live in the address's `where`, as the API takes it.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { get } from "./api.js";
import { awaited, button, h, select } from "./dom.js";
import { useAnswer } from "./state/answers.js";
import { change, jsonParam, remember } from "./state/route.js";
import { counted, keyName, number, valueText } from "./words.js";

const NOT_OFFERED = ["id", "path", "digest", "turn"];
const FEW = 12;
const LISTED = 100;

const isRange = (wanted) => wanted?.min != null || wanted?.max != null;
const isReversed = (wanted) => wanted?.min != null && wanted.max != null && wanted.min > wanted.max;
const listOf = (wanted) => (wanted === undefined || isRange(wanted) ? [] : [wanted].flat());

/** A reversed range is pointed out at its field, and the other filters go on working. */
export const usable = (where) => Object.fromEntries(Object.entries(where).filter(([, each]) => !isReversed(each)));

/** `update` gets what is wanted of the key now. */
const refilter = (key, update) =>
  change((params) => {
    const where = jsonParam(params, "where");
    const text = JSON.stringify({ ...where, [key]: update(where[key]) });
    return { where: text === "{}" ? null : text, page: null, key: [...new Set([...params.getAll("key"), key])] };
  });

export const useKeysOfArchive = () => useAnswer(["keys"], (signal) => get("keys", {}, signal)).value ?? [];

export const clearFilters = () => button("Clear the filters", () => change({ where: null, page: null, key: null }));

/** A section for each key that is in use, chosen or `usual`. A usual key that no image has stays out of sight. */
export function Filters({ params, usual = [] }) {
  const where = jsonParam(params, "where");
  const known = useKeysOfArchive();
  const asked = [...params.getAll("key"), ...Object.keys(where)];
  const shown = [...new Set([...usual.filter((key) => known.includes(key)), ...asked])];
  const offered = known.filter((key) => !NOT_OFFERED.includes(key) && !asked.includes(key));
  const choose = (key) => remember((now) => ({ key: [...now.getAll("key"), key] }));
  return h(
    "div.filters",
    {},
    shown.map((key) => h(Facet, { key, name: key, where, optional: !asked.includes(key) })),
    select("Filter by", [["", "Filter by…"], ...offered.map((key) => [key, keyName(key)])], "", choose),
    Object.keys(where).length > 0 && clearFilters(),
  );
}

function Facet({ name, where, optional }) {
  const { [name]: wanted, ...others } = where;
  const [containing, setContaining] = useState("");
  const [limit, setLimit] = useState(LISTED);
  const query = { key: name, where: usable(others), containing, limit };
  const answer = useAnswer(["facet", query], (signal) => get("facet", query, signal), { pause: 100 });
  const facet = answer.error ? null : answer.last;
  if (optional && !facet?.total) return null;

  const ranged = facet?.range || isRange(wanted);
  const listed = !ranged || facet?.total <= FEW || listOf(wanted).length > 0;
  const search = { type: "search", placeholder: `Search ${number(facet?.total ?? 0)} values`, value: containing };
  const rest = facet?.matching - facet?.values.length;
  return h(
    "section",
    { "data-facet": name },
    h("h2", {}, keyName(name)),
    listed &&
      (facet?.total > FEW || containing) &&
      h("input", {
        ...search,
        "aria-label": `Search ${keyName(name)}`,
        onInput: ({ target }) => setContaining(target.value),
      }),
    !facet && awaited(answer, "Counting…", name in where && button("Remove", () => refilter(name, () => undefined))),
    facet &&
      listed &&
      h(
        "div.choices",
        {},
        choices(name, facet, listOf(wanted)),
        rest > 0 &&
          h(
            "p.hint",
            {},
            `${counted(rest, "more value")}. `,
            limit === LISTED
              ? h("button.link", { onClick: () => setLimit(10 * LISTED) }, "Show more")
              : "Search for them.",
          ),
      ),
    ranged && h(Range, { name, wanted: isRange(wanted) ? wanted : {}, span: facet?.range }),
  );
}

function choices(name, { values, matching, total }, chosen) {
  const unlisted = chosen.filter((value) => !values.some(([each]) => each === value));
  const toggle = (value, on) =>
    refilter(name, (wanted) => {
      const next = [...listOf(wanted).filter((each) => each !== value), ...(on ? [value] : [])];
      return next.length ? next : undefined;
    });
  const rows = [...unlisted.map((value) => [value, values.length === total ? 0 : null]), ...values].map(
    ([value, count]) =>
      h(
        "label.choice",
        { key: JSON.stringify(value), title: valueText(value) },
        h("input", {
          type: "checkbox",
          checked: chosen.includes(value),
          onChange: ({ target }) => toggle(value, target.checked),
        }),
        h("span", {}, valueText(value)),
        count !== null && h("small", { title: "Images. Each slice of a volume is one" }, number(count)),
      ),
  );
  return [rows, !matching && h("p.hint", {}, total ? "No value contains that." : "None of these images has one.")];
}

function Range({ name, wanted, span }) {
  const form = useRef();
  const [reversed, setReversed] = useState(false);
  useLayoutEffect(() => {
    for (const end of ["min", "max"]) form.current.elements[end].value = wanted[end] ?? "";
    setReversed(isReversed(wanted));
  }, [wanted.min, wanted.max]);
  function onSubmit(event) {
    event.preventDefault();
    const filled = [...form.current.querySelectorAll("input")].filter((end) => end.value);
    const given = Object.fromEntries(filled.map((end) => [end.name, end.valueAsNumber]));
    setReversed(isReversed(given));
    if (!isReversed(given)) refilter(name, () => (filled.length ? given : undefined));
  }
  const ends = Object.entries({ min: "from", max: "to" }).map(([end, word], n) =>
    h("input", {
      type: "number",
      step: "any",
      name: end,
      placeholder: span ? valueText(span[n]) : word,
      "aria-label": `${keyName(name)} ${word}`,
      "aria-invalid": reversed,
    }),
  );
  const advice = reversed && h("p.problem", { role: "alert" }, "The first number must not be the larger.");
  return h("form.range", { ref: form, onSubmit }, ends, h("button.button", {}, "Set"), advice);
}
