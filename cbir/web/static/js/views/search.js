// All results of a search, to be judged, refined and exported.

import { request } from "../api.js";
import { card, found, grid } from "../cards.js";
import { empty, failed, h, keys, notify } from "../dom.js";
import { filters } from "../filters.js";
import { picture } from "../picture.js";
import { among, drawnExample, exampleHref, judged, MOST, PAGE, results, searchOf } from "../query.js";
import { changed, go, href } from "../route.js";
import { counted, fileName } from "../words.js";

const METHODS = { "": "Best available", pattern: "Texture patterns", subtree: "Region trees" };

export default async function view({ params }) {
  const search = searchOf(params);
  const [side, content] = await Promise.all([
    sidebar(search, params),
    results(search).then((hits) => listing(search, hits, params), failed),
  ]);
  return { title: "Results", element: h("div.split", {}, side, h("section.content", {}, content)) };
}

async function sidebar(search, params) {
  const [query, ...good] = search.like;
  const { image, shapes } = await drawnExample(query);
  const option = (name, text) => {
    const onchange = ({ target }) => go(changed({ [name]: target.checked ? 1 : null }));
    return h(
      "label.choice",
      {},
      h("input", { type: "checkbox", checked: params.has(name), "data-key": name, onchange }),
      text,
    );
  };
  const method = h(
    "select",
    { "aria-label": "Method", "data-key": "method", onchange: () => go(changed({ method: method.value })) },
    Object.entries(METHODS).map(([name, text]) => new Option(text, name, false, name === search.method)),
  );
  return h(
    "aside.side",
    { "aria-label": "The search" },
    h(
      "section",
      {},
      h("h2", {}, "Query"),
      h("a.query", { href: exampleHref(query) }, picture(image, shapes), fileName(image)),
    ),
    await examples(search, good, "like", "Good"),
    await examples(search, search.unlike, "unlike", "Bad"),
    h(
      "section",
      {},
      h("h2", {}, "Method"),
      method,
      option("others", "Other patients only"),
      option("slices", "Every slice of a series"),
    ),
    await filters(search.where),
  );
}

async function examples(search, listed, side, title) {
  const items = listed.map(async (example) => {
    // One that has left the archive must still be there to be taken off.
    const { image, shapes } = await drawnExample(example).catch(() => ({ image: example }));
    const label = `Unmark ${fileName(image)}`;
    return h(
      "a",
      { href: changed(judged(search, example, side)), title: label, "aria-label": label },
      picture(image, shapes),
    );
  });
  return (
    listed.length > 0 && h("section", {}, h("h2", {}, title), h(`div.examples.${side}`, {}, await Promise.all(items)))
  );
}

function listing(search, hits, params) {
  if (!hits.length) return empty("No other image matches", h("p", {}, "Loosen the filters, or add more images."));
  const paths = h("input", { type: "checkbox" });
  const more = h("a.button", { href: changed({ k: search.k + PAGE }), "data-key": "more" }, "Show more");
  return [
    h(
      "header",
      {},
      h("h1", {}, counted(hits.length, "result")),
      h("span.hint", {}, "Mark results good or bad to refine the search."),
      h("label.choice", {}, paths, "With file paths"),
      h("button.button", { onclick: () => download(search, hits, paths.checked) }, "Export CSV"),
    ),
    grid(hits.map((hit) => result(search, hit, params))),
    hits.length === search.k && search.k < MOST && h("footer", {}, more),
  ];
}

function result(search, hit, params) {
  const judge = (side) => () => go(changed(judged(search, hit, side)));
  const verdict = (side, text) => {
    const pressed = search[side].some((example) => example.id === hit.id);
    return h(`button.${side}`, { onclick: judge(side), "aria-pressed": `${pressed}`, "data-key": side + hit.id }, text);
  };
  const verdicts = h("div.verdicts", {}, verdict("like", "Good"), verdict("unlike", "Bad"));
  const element = card(hit, href(`compare/${hit.id}`, {}, params), found(hit), verdicts);
  element.addEventListener("keydown", keys({ "+": judge("like"), "=": judge("like"), "-": judge("unlike") }));
  return element;
}

async function download(search, hits, paths) {
  try {
    const body = {
      ...among(
        search,
        hits.map((hit) => hit.id),
      ),
      paths,
    };
    const url = URL.createObjectURL(await (await request("search/export", { method: "POST", body })).blob());
    h("a", { href: url, download: "results.csv" }).click();
    URL.revokeObjectURL(url);
  } catch (error) {
    notify(error.message);
  }
}
