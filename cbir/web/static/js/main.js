// Shows the view that the address names, and takes files dropped on any of them.

import { post } from "./api.js";
import { failed, h, keys, notify, put } from "./dom.js";
import { current, go, href } from "./route.js";

const VIEWS = ["collection", "image", "search", "compare", "cypher", "add"];
const byId = (id) => document.getElementById(id);
const main = byId("view");
let shown = null;
let latest = null;

/** A view resolves to `{title, element, shortcuts}`. Its signal is aborted once it has left the page. */
async function build(route, signal) {
  try {
    const name = route.view || "collection";
    if (!VIEWS.includes(name)) throw new Error("There is no such view.");
    return await (await import(`./views/${name}.js`)).default(route, signal);
  } catch (error) {
    return { title: "Error", element: failed(error, h("a.button", { href: "#/" }, "Back to the collection")) };
  }
}

/** The old view stays, dimmed, until the new one is ready. */
async function show() {
  const route = current();
  const life = (latest = new AbortController());
  main.ariaBusy = "true";
  const view = await build(route, life.signal);
  if (life !== latest) return life.abort();

  const again = shown?.path === route.path;
  const focused = again && document.activeElement.dataset.key;
  const scrolled = again ? main.querySelector(".side")?.scrollTop : 0;
  shown?.life.abort();
  shown = { path: route.path, life };
  put(main, view.element).ariaBusy = "false";
  main.querySelector(".side")?.scrollTo(0, scrolled ?? 0);
  document.title = `${view.title} · hrag-cbir`;
  addEventListener("keydown", keys(view.shortcuts ?? {}), { signal: life.signal });
  for (const link of document.querySelectorAll(".bar nav a")) {
    link.ariaCurrent = link.hash === `#/${route.view}` ? "page" : null;
  }
  const kept = focused && main.querySelector(`[data-key="${CSS.escape(focused)}"]`);
  if (!kept && !(again && route.view === "search")) scrollTo(0, 0);
  (kept || main.querySelector("[data-first]") || main).focus({ preventScroll: true });
}

async function searchWith(file) {
  byId("notice").hidden = true;
  main.ariaBusy = "true";
  try {
    go(href(`image/${(await post("uploads", file)).id}`));
  } catch (error) {
    main.ariaBusy = "false";
    notify(`${file.name} cannot be searched with: ${error.message}`);
  }
}

addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  byId("drop").hidden = false;
});
byId("drop").addEventListener("dragleave", () => (byId("drop").hidden = true));
addEventListener("drop", (event) => {
  const [file] = event.dataTransfer.files;
  byId("drop").hidden = true;
  if (!file) return;
  event.preventDefault();
  if (event.dataTransfer.items[0].webkitGetAsEntry()?.isDirectory)
    notify("To add a folder, give its path under Add images.");
  else searchWith(file);
});
byId("choose").addEventListener("click", () => byId("file").click());
byId("file").addEventListener("change", ({ target }) => {
  if (target.files.length) searchWith(target.files[0]);
  target.value = "";
});
byId("notice").addEventListener("click", () => (byId("notice").hidden = true));
byId("ask").addEventListener("click", () => byId("keys").showModal());
byId("keys").addEventListener("keydown", (event) => event.stopPropagation());
addEventListener("keydown", keys({ "?": () => byId("keys").showModal() }));
addEventListener("hashchange", show);
show();
