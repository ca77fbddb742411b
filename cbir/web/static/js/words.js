// How numbers, images and the archive's messages are put on the page.

export const number = (count) => count.toLocaleString("en");

export const counted = (count, noun, plural = `${noun}s`) => `${number(count)} ${count === 1 ? noun : plural}`;

const UNITS = { _mm2: "mm²", _mm: "mm", _ml: "mL" };

export function keyName(key) {
  const words = key.replace(/_(mm2|mm|ml)$/, (unit) => `, ${UNITS[unit]}`).replace(/[_.]/g, " ");
  return words.charAt(0).toUpperCase() + words.slice(1);
}

export function valueText(value) {
  if (typeof value === "number" && !Number.isInteger(value)) {
    return Math.abs(value) < 1000 ? String(Number(value.toPrecision(4))) : value.toFixed(0);
  }
  if (Array.isArray(value)) return `[${value.map(valueText).join(", ")}]`;
  if (typeof value !== "object" || value === null) return String(value);
  return `{${Object.entries(value)
    .map(([key, each]) => `${key}: ${valueText(each)}`)
    .join(", ")}}`;
}

/** A label may be several findings. */
export const labelText = (label) => [label ?? []].flat().map(valueText).join(", ");

export const isVolume = (image) => image.volume === image.id;

export function fileName(image) {
  const [name, folder] = image.path?.split(/[\\/]/).reverse() ?? [image.name ?? "Your file"];
  if (!isVolume(image)) return image.frame ? `${name}, frame ${image.frame}` : name;
  // A series goes by its folder, since its path is only that of one slice.
  return folder && /^[^.]*$|\.(dcm|ima|\d+)$/i.test(name) ? `${folder}/${name}` : name;
}

/** What an image shows, as far as the archive knows. */
export const subject = (image) =>
  labelText(image.label) || [image.modality, image.body_part, image.view].filter(Boolean).join(" ");

export const percent = (share) => `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;

/** As many decimals as it takes to tell most of these scores apart. */
export function decimals(hits) {
  const distinct = (digits) => new Set(hits.map((hit) => hit.score.toFixed(digits))).size;
  const least = Math.min(4, Math.max(2, 1 - Math.floor(Math.log10(hits[0]?.score || 1))));
  return [2, 3, 4].find((digits) => digits >= least && distinct(digits) >= 0.75 * distinct(5)) ?? 5;
}

export const FIELDS = {
  keep: "Columns to keep",
  patient: "Patient column",
  column: "Key column",
  on: "Join on",
  folders: "Folder names as labels",
  delimiter: "Delimiter",
  sheet: "Sheet",
};
const OPTION = Object.keys(FIELDS).join("|");
const REWORDINGS = [
  [/Cypher is read-only unless.*/, "Cypher is read-only here."],
  [/^Mark every example or none.*/, "Some examples are marked and some are not. Take one kind off."],
  [/^A range is \(low, high\).*/, "A range in the filters ends below its start."],
  [/^where(=|\[).*/, "The filters in this address are not understood."],
  [/^(body|query|path)[.\w]*: .*/, "Something in this address or form is not understood."],
  [/^The (box|point) \(.*?\)/, "The $1"],
  [/ A box is \(left.*| To replace it, pass.*| The known keys are.*/, ""],
  [/with `annotate`,? ?/g, ""],
  [/run `segment`/g, "use “Find everywhere”"],
  [new RegExp(` \\((${OPTION})=[^)]*\\)`, "g"), ""],
  [new RegExp(`--(${OPTION})\\b|\\b(${OPTION})=`, "g"), (_, one, other) => `“${FIELDS[one ?? other]}”`],
  [/`([^`]*)`/g, "“$1”"],
];

/** The archive's messages name Python's arguments and the command's options. Here they name the page's controls. */
export const plainly = (message) => REWORDINGS.reduce((text, [old, words]) => text.replace(old, words), message);
