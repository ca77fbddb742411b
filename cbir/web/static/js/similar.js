// The strip of results under an image, which follows its mark.

import { card, found, grid } from "./cards.js";
import { busy, empty, failed, h, put } from "./dom.js";
import { exampleText, results } from "./query.js";
import { href } from "./route.js";

const COUNT = 5;
const PAUSE_MS = 120;

export function similar(signal) {
  const title = h("h2");
  const all = h("a.button.primary", {}, "All results");
  const body = h("div.body", {}, busy("Searching…"));
  const element = h("section.panel.similar", {}, h("header", {}, title, all), body);
  let running = new AbortController();
  let timer;

  async function run(example, stop) {
    let content;
    try {
      const hits = await results({ like: [example], k: COUNT }, { signal: stop });
      const cards = hits.map((hit) => card(hit, href(`compare/${hit.id}`, { like: exampleText(example) }), found(hit)));
      content = hits.length ? grid(cards, "strip") : empty("The archive holds no other image");
    } catch (error) {
      content = failed(error);
    }
    if (!stop.aborted) put(body, content).ariaBusy = "false";
  }

  function cancel() {
    running.abort();
    clearTimeout(timer);
  }

  /** It waits a moment, so that quick steps cost one search. */
  function search(example) {
    cancel();
    running = new AbortController();
    title.textContent = example.box || example.region ? "This structure in other images" : "Similar images";
    all.href = href("search", { like: exampleText(example) });
    timer = setTimeout(run, body.ariaBusy ? PAUSE_MS : 0, example, running.signal);
    body.ariaBusy = "true";
  }

  signal.addEventListener("abort", cancel);
  return { element, search, openAll: () => all.click() };
}
