// How numbers and images are named on the page.

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const keyName = (key) => key.charAt(0).toUpperCase() + key.slice(1).replaceAll("_", " ");

export function valueText(value) {
  if (typeof value === "number" && !Number.isInteger(value)) {
    return Math.abs(value) < 1000 ? String(Number(value.toPrecision(4))) : value.toFixed(0);
  }
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}

export function fileName(image) {
  const name = image.path?.split(/[\\/]/).pop() ?? "Your file";
  return image.frame ? `${name}, frame ${image.frame}` : name;
}

/** What an image shows, as far as the archive knows. */
export const subject = (image) =>
  String(image.label ?? [image.modality, image.body_part, image.view].filter(Boolean).join(" "));

export const percent = (share) => `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;
