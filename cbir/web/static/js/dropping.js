// A file, a series or a folder that is dropped on any view, or chosen, becomes one query.

import { useLayoutEffect, useState } from "preact/hooks";
import { post, withQuery } from "./api.js";
import { h } from "./dom.js";
import { Cell, notice, notify } from "./state/cell.js";
import { go, href } from "./state/route.js";

const MOST_FILES = 10000;

export const uploading = new Cell(null);

/** `files` may be a promise of them. Of several drops, the last is the query. */
export async function searchWith(files, name) {
  const turn = {};
  notice.set(null);
  uploading.set(turn);
  try {
    files = await files;
    name ??= files.length === 1 ? files[0].name : `${files[0].name} and ${files.length - 1} more`;
    if (!files.length) throw new Error("It is empty.");
    const sizes = files.length > 1 ? files.map((file) => file.size).join() : null;
    const upload = await post(withQuery("uploads", { name, sizes }), new Blob(files));
    if (uploading.value === turn) go(href(`image/${upload.volume ?? upload.id}`));
  } catch (error) {
    notify(`${name ?? "That"} cannot be searched with: ${error.message}`);
  }
  if (uploading.value === turn) uploading.set(null);
}

async function filesIn(entries, files = []) {
  for (const entry of entries.filter((each) => !each.name.startsWith("."))) {
    if (files.length >= MOST_FILES)
      throw new Error("It holds too many files for one series. To add it, see Add images.");
    if (entry.isFile) files.push(await new Promise((done, fail) => entry.file(done, fail)));
    const reader = entry.isDirectory && entry.createReader();
    for (let batch; reader && (batch = await new Promise((done, fail) => reader.readEntries(done, fail))).length;) {
      await filesIn(batch, files);
    }
  }
  return files;
}

export function DropZone() {
  const [over, setOver] = useState(false);
  useLayoutEffect(() => {
    addEventListener("dragover", (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      setOver(true);
    });
    addEventListener("drop", (event) => {
      const { files, items } = event.dataTransfer;
      setOver(false);
      if (!files.length) return;
      event.preventDefault();
      const entries = [...items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
      const folder = entries.find((entry) => entry.isDirectory);
      searchWith(folder ? filesIn(entries) : [...files], folder?.name);
    });
  }, []);
  return h(
    "div",
    { id: "drop", hidden: !over, onDragLeave: () => setOver(false) },
    h("strong", {}, "Drop a file, a series or its folder to search with it"),
    h("span", {}, "It stays in memory, and is not added to the archive."),
  );
}
