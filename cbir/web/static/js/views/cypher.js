// A read-only Cypher box, with the cookbook and this tab's drafts beside it.

import { useMemo } from "preact/hooks";
import { answerOf } from "../answer.js";
import { get, request } from "../api.js";
import { awaited, empty, h, hint, useFocus, useTitle } from "../dom.js";
import { useAnswer } from "../state/answers.js";
import { newName, settings, useShelf } from "../state/kept.js";
import { change, href, remember, usePlace } from "../state/route.js";

const PLACEHOLDER = "MATCH (i:Image) RETURN i LIMIT 24";

export default function Cypher({ params }) {
  const about = params.get("about");
  const cookbook = useAnswer(["cookbook", about], (signal) => get("cookbook", { about }, signal), { follows: null });
  const recipes = cookbook.last ?? [];
  const recipe = recipes.find((each) => each.name === params.get("recipe"));
  const query = params.get("q") ?? recipe?.query;
  const load = (signal) => request("cypher", { method: "POST", body: { query }, signal, read: "exact" });
  // An answer is not kept for another visit, since the graph may have changed.
  const answer = useAnswer(query && ["cypher", query, history.state?.entry], load, { follows: null, weight: 20 });
  useTitle("Cypher");
  usePlace(Boolean(answer.value));

  // Whatever is typed is a draft of its own, so no recipe or later query takes its place.
  const drafts = useShelf(settings)
    .all("cypher:")
    .filter((each) => each.text.trim())
    .reverse();
  const bare = !params.has("q") && !params.has("recipe") && !params.has("draft");
  const draft = bare ? drafts[0] : settings.get(`cypher:${params.get("draft")}`);
  const text = draft?.text ?? query ?? "";
  function onInput({ target }) {
    const key = draft?.key ?? newName();
    settings.set(`cypher:${key}`, { key, text: target.value });
    if (params.get("draft") !== key) remember({ draft: key });
  }
  function run(event) {
    event.preventDefault();
    const q = text.trim() || PLACEHOLDER;
    if (q === query) answer.retry();
    else change({ q, draft: draft?.key });
  }

  const editor = h("textarea", {
    "aria-label": "Cypher",
    ref: useFocus(!params.has("recipe")),
    placeholder: PLACEHOLDER,
    spellcheck: false,
    rows: Math.min(14, Math.max(4, text.split("\n").length)),
    value: text,
    onInput,
    onKeyDown: (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && run(event),
  });
  const invitation = empty(
    "Ask the graph",
    h("p", {}, "Images, regions and structures in the answer appear as pictures."),
  );
  const content = h(
    "section.content",
    {},
    h("header", {}, h("h1", {}, recipe?.title ?? "Cypher")),
    recipe && h("p.hint.about", {}, recipe.about.replaceAll("`", "")),
    h(
      "form.editor",
      { onSubmit: run },
      editor,
      h("footer", {}, hint("Read-only. Ctrl+Enter runs it."), h("button.button.primary", {}, "Run")),
    ),
    h(
      "div.answer",
      {},
      !query ? invitation : answer.value ? h(Answer, { answer: answer.value }) : awaited(answer, "Running…"),
    ),
  );
  const entry = (title, changes, current) =>
    h("a", { href: href("cypher", { ...changes, about }), "aria-current": current ? "page" : null }, title);
  const list = (title, kind, links) =>
    h("section", {}, h("h2", {}, title), h(`nav.recipes.${kind}`, { "aria-label": title }, links));
  const side = h(
    "aside.side",
    {},
    drafts.length > 0 &&
      list(
        "Your drafts",
        "drafts",
        drafts.map((each) => entry(each.text, { draft: each.key }, each === draft)),
      ),
    list(
      "Cookbook",
      "cookbook",
      cookbook.last
        ? recipes.map((each) => entry(each.title, { recipe: each.name }, each === recipe))
        : awaited(cookbook, "Loading…"),
    ),
  );
  return h("div.split", {}, side, content);
}

/** It is not drawn again for each key that is typed. */
const Answer = ({ answer }) => useMemo(() => answerOf(answer), [answer]);
