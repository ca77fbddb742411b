// All results of a search, to be judged, refined and exported.

import { download, get } from "../api.js";
import { card, grid } from "../cards.js";
import { Action, awaited, button, checkbox, empty, h, hint, keys, select, useTitle } from "../dom.js";
import { Filters } from "../filters.js";
import { Marked } from "../picture.js";
import * as query from "../query.js";
import { useAnswer } from "../state/answers.js";
import { useSetting } from "../state/kept.js";
import { change, href, remember, usePlace } from "../state/route.js";
import { counted, decimals, fileName, isVolume, keyName } from "../words.js";

export default function Search({ params }) {
  const search = query.searchOf(params);
  const answer = query.useResults(search);
  useTitle("Results");
  usePlace(Boolean(answer.value), params.get("at"));
  const content =
    answer.last && !answer.error
      ? h(Listing, { ...answer.last, search, params, busy: answer.busy })
      : awaited(answer, "Searching…");
  return h(
    "div.split",
    {},
    h(Sidebar, { search, params }),
    h("section.content", { "aria-busy": answer.busy }, content),
  );
}

const judge = (hit, side) =>
  change((params) => query.judged(params, hit, query.verdictOf(params, hit.id) === side ? null : side));

/** An example that has left the archive must still be there to be taken off. */
function Example({ example, side }) {
  const { value, error } = query.useImage(example.id);
  const image = value ?? { id: example.id };
  const picture = (value || error) && h(Marked, { ...example, image });
  if (!side) return h("a.query", { href: query.exampleHref(example) }, picture, value && fileName(image));
  const label = `Unmark ${fileName(image)}`;
  return h("button", { title: label, "aria-label": label, onClick: () => judge(example, side) }, picture);
}

function Sidebar({ search, params }) {
  const [first, ...good] = search.like;
  const image = query.useImage(first.id).value;
  const all = useAnswer(["methods"], (signal) => get("methods", {}, signal), { follows: null }).value ?? [];
  const [solid, marked] = [image && isVolume(image), query.isMarked(first)];
  const kind = solid ? (marked ? "volume mark" : "volume") : marked ? "mark" : "image";
  const methods = all.filter((each) => each.query === kind);
  const method = methods.find((each) => each.name === search.method) ?? methods[0];
  const options = Object.entries(method?.options ?? {});
  const choose = (name) =>
    change({ ...Object.fromEntries(options.map(([option]) => [query.optionParam(option), null])), method: name });
  const flag = (name, text) => checkbox(text, params.has(name), (on) => change({ [name]: on ? 1 : null }));
  const examples = (listed, side, title) =>
    listed.length > 0 &&
    h(
      "section",
      {},
      h("h2", {}, title),
      h(
        `div.examples.${side}`,
        {},
        listed.map((example) => h(Example, { key: example.id, example, side })),
      ),
    );
  return h(
    "aside.side",
    { "aria-label": "The search" },
    h("section", {}, h("h2", {}, "Query"), h(Example, { example: first })),
    examples(good, "like", "Good"),
    examples(search.unlike, "unlike", "Bad"),
    h(
      "section",
      {},
      h("h2", {}, "Method"),
      select(
        "Method",
        methods.map((each) => [each.name, each.title]),
        method?.name,
        choose,
      ),
      options.map(([name, values]) =>
        select(
          keyName(name),
          values.map((each) => [each, `${keyName(name)}: ${each}`]),
          search[name] ?? values[0],
          (value) => change({ [query.optionParam(name)]: value }),
        ),
      ),
      flag("others", "Other patients only"),
      !solid && flag("slices", "Every slice of a series"),
    ),
    h(Filters, { params }),
  );
}

function Listing({ hits, more, search, params, busy }) {
  const [paths, setPaths] = useSetting("paths", false);
  if (!hits.length) return empty("No other image matches", h("p", {}, "Loosen the filters, or add more images."));
  const exported = () => download("search/export", { ...query.among(search, hits), paths }, "results.csv");
  const further =
    search.k < query.MOST
      ? button("Show more", () => remember({ k: search.k + query.PAGE }))
      : hint(`There are more than these ${query.MOST}. Narrow the search with filters to see them.`);
  const digits = decimals(hits);
  return [
    h(
      "header",
      {},
      h("h1", {}, `${more ? "The first " : ""}${counted(hits.length, "result")}`),
      hint("Mark results good or bad to refine the search."),
      checkbox("With file paths", paths, setPaths),
      h(Action, { run: exported, "aria-disabled": busy }, "Export CSV"),
    ),
    grid(hits.map((hit) => result(hit, params, digits))),
    more && h("footer", {}, further),
  ];
}

function result(hit, params, digits) {
  const [like, unlike] = ["like", "unlike"].map((side) => (event) => {
    // A bad result leaves the list, and the focus would go with it.
    if (side === "unlike" && event.type === "keydown")
      event.currentTarget.nextElementSibling?.querySelector("a").focus();
    judge(hit, side);
  });
  const verdict = (side, text, onClick) =>
    h(`button.${side}`, { onClick, "aria-pressed": query.verdictOf(params, hit.id) === side }, text);
  return card(
    hit,
    href(`compare/${hit.id}`, { at: null }, params),
    { digits, onKeyDown: keys({ "+": like, "=": like, "-": unlike }) },
    h("div.verdicts", {}, verdict("like", "Good", like), verdict("unlike", "Bad", unlike)),
  );
}
