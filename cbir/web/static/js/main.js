// The top bar, and the view that the address names.

import { render } from "preact";
import { useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import { awaited, button, failed, h, link, useKeys } from "./dom.js";
import { DropZone, searchWith, uploading } from "./dropping.js";
import { Activity } from "./jobs.js";
import { useAnswer } from "./state/answers.js";
import { notice, useCell } from "./state/cell.js";
import { archive, poll, trouble } from "./state/live.js";
import { flush } from "./state/outbox.js";
import { route } from "./state/route.js";

const TABS = { "": "Collection", structures: "Structures", audit: "Audit", cypher: "Cypher", add: "Add images" };
const VIEWS = ["collection", "image", "search", "compare", "structures", "review", "audit", "cypher", "add"];
const NOTICE_MS = 15000;
const home = () => link("Back to the collection", "#/");
const showKeys = () => document.getElementById("keys").showModal();

function View({ name, ...props }) {
  const [fault, reset] = useErrorBoundary();
  useLayoutEffect(() => void (fault && reset()), [props.address]);
  const load = () =>
    VIEWS.includes(name) ? import(`./views/${name}.js`) : Promise.reject(new Error("There is no such view."));
  const module = useAnswer(["view", name], load, { follows: null, weight: 0 });
  if (fault) return failed({ error: fault, retry: reset }, home());
  // A browser does not ask again for a module that it failed to get.
  if (!module.value) return awaited({ ...module, retry: () => location.reload() }, "Loading…", home());
  return h(module.value.default, props);
}

function Bar({ view }) {
  const file = useRef();
  function onChange({ target }) {
    if (target.files.length) searchWith([...target.files]);
    target.value = "";
  }
  const tab = view === "review" ? "structures" : view;
  return h(
    "header.bar",
    {},
    h("a.brand", { href: "#/" }, h("img", { src: "/static/icon.svg", alt: "" }), "hrag-cbir"),
    h(
      "nav",
      { "aria-label": "Views" },
      Object.entries(TABS).map(([name, text]) =>
        h("a", { href: `#/${name}`, "aria-current": name === tab ? "page" : null }, text),
      ),
    ),
    h(Activity),
    button("Search with a file…", () => file.current.click(), { id: "choose" }),
    h("input", { id: "file", type: "file", multiple: true, hidden: true, ref: file, onChange }),
    button("?", showKeys, { kind: "quiet", "aria-label": "Keyboard shortcuts", title: "Keyboard shortcuts" }),
  );
}

function Notice() {
  const [said, error, opened] = [useCell(notice), useCell(trouble), useCell(archive)];
  useLayoutEffect(() => {
    const timer = setTimeout(() => notice.set(null), NOTICE_MS);
    return () => clearTimeout(timer);
  }, [said]);
  const away = error?.status === 503 ? "The database is away, as it is for a moment after a removal." : error?.message;
  const text = said?.text ?? (opened && away && `${away} What you draw or judge is kept until it is back.`);
  return h("div", { id: "notice", role: "alert", hidden: !text, onClick: () => notice.set(null) }, text);
}

function App() {
  const [now, opened, error] = [useCell(route), useCell(archive), useCell(trouble)];
  const name = now.view || "collection";
  useKeys({ "?": showKeys });
  // The frames of one dropped file are one view, so that the field that chooses them keeps the focus.
  const key = `${opened} ${name} ${name === "image" && now.id?.split(".")[0]}`;
  return [
    h(Bar, { view: now.view }),
    h(
      "main",
      { id: "view", tabindex: -1, "aria-busy": Boolean(useCell(uploading)) },
      opened ? h(View, { key, name, ...now }) : awaited({ error, retry: poll }, "Loading…"),
    ),
    h(DropZone),
    h(Notice),
  ];
}

archive.follow(flush);
poll();
const root = document.getElementById("app");
root.replaceChildren();
render(h(App), root);
