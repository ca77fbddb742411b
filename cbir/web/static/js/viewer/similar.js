// The strip of results under an image, which follows its mark.

import { card, grid } from "../cards.js";
import { awaited, checkbox, empty, h, link, useKeys } from "../dom.js";
import { exampleText, isMarked, searchOf, useResults } from "../query.js";
import { useSetting } from "../state/kept.js";
import { go, href } from "../state/route.js";
import { decimals } from "../words.js";

const COUNT = 5;
/** So that quick steps cost one search. */
const PAUSE_MS = 120;

export function Similar({ example, solid }) {
  const [others, setOthers] = useSetting("others", false);
  const asked = { like: exampleText(example), others: others ? 1 : null };
  const search = { ...searchOf(new URLSearchParams(href("", asked).slice(3))), k: COUNT };
  const answer = useResults(search, { pause: PAUSE_MS });
  const all = href("search", asked);
  useKeys({ Enter: () => go(all) });

  const kind = solid ? "volume" : "image";
  const hits = answer.last?.hits;
  let body;
  if (answer.error?.status === 400) body = empty("This cannot be searched", h("p", {}, answer.error.message));
  else if (answer.error || !hits) body = awaited(answer, "Searching…");
  else if (!hits.length) body = empty(`The archive holds no other ${others ? "patient's " : ""}${kind}`);
  else
    body = grid(
      hits.map((hit) => card(hit, href(`compare/${hit.id}`, asked), { digits: decimals(hits) })),
      "strip",
    );
  return h(
    "section.panel.similar",
    {},
    h(
      "header",
      {},
      h("h2", {}, isMarked(example) ? `This structure in other ${kind}s` : `Similar ${kind}s`),
      checkbox("Other patients only", others, setOthers),
      link("All results", all, { kind: "primary" }),
    ),
    h("div.body", { "aria-busy": answer.busy }, body),
  );
}
