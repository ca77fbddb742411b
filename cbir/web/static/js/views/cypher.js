// A read-only Cypher box, with the cookbook beside it.

import { answerOf } from "../answer.js";
import { get, post } from "../api.js";
import { empty, h, loading } from "../dom.js";
import { changed, go, href } from "../route.js";

const PLACEHOLDER = "MATCH (i:Image) RETURN i LIMIT 24";

export default async function view({ params }, signal) {
  const query = params.get("q");
  const about = params.get("about");
  const recipes = await get("cookbook", about ? { about } : {});
  const recipe = recipes.find((each) => each.name === params.get("recipe"));

  const text = query ?? recipe?.query ?? "";
  const editor = h(
    "textarea",
    {
      "aria-label": "Cypher",
      "data-key": "editor",
      "data-first": !recipe,
      placeholder: PLACEHOLDER,
      spellcheck: "false",
      rows: Math.min(14, Math.max(4, text.split("\n").length)),
      onkeydown(event) {
        if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) run(event);
      },
    },
    text,
  );
  function run(event) {
    event.preventDefault();
    go(changed({ q: editor.value.trim() || PLACEHOLDER }));
  }

  const place = h(
    "div.answer",
    {},
    empty("Ask the graph", h("p", {}, "Images and regions in the answer appear as pictures.")),
  );
  if (text) loading(place, "Running…", post("cypher", { query: text }, signal).then(answerOf));
  const links = recipes.map((each) => {
    const address = href("cypher", { recipe: each.name, about });
    return h("a", { href: address, "aria-current": each === recipe && "page", "data-key": each.name }, each.title);
  });
  const actions = h(
    "footer",
    {},
    h("span.hint", {}, "Read-only. Ctrl+Enter runs it."),
    h("button.button.primary", {}, "Run"),
  );
  const content = h(
    "section.content",
    {},
    h("header", {}, h("h1", {}, recipe?.title ?? "Cypher")),
    recipe && h("p.hint.about", {}, recipe.about.replaceAll("`", "")),
    h("form.editor", { onsubmit: run }, editor, actions),
    place,
  );
  const side = h(
    "aside.side",
    {},
    h("section", {}, h("h2", {}, "Cookbook"), h("nav.recipes", { "aria-label": "Cookbook" }, links)),
  );
  return { title: "Cypher", element: h("div.split", {}, side, content) };
}
