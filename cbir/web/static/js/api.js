// The JSON API. The token stays in the page's address, and is stored nowhere.

import { plainly } from "./words.js";

const token = new URLSearchParams(location.search).get("token") ?? "";
const SILENCE = "The explorer does not answer. Is “cbir serve” still running?";
// A new run of the server has another token, and its own tab will do what this one could not.
const PASSING = [0, 401, 502, 503, 504];

const failure = (message, status) => Object.assign(new Error(message), { status, passing: PASSING.includes(status) });

// JSON.parse would round whole numbers beyond 53 bits.
const exact = (_, value, context) =>
  !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source) ? BigInt(context.source) : value;
const READERS = {
  json: (response) => response.json(),
  blob: (response) => response.blob(),
  exact: async (response) => JSON.parse(await response.text(), exact),
};

/** A failure is `passing` if the same request may well succeed later. */
export async function request(path, { method = "GET", body, signal, key, read = "json" } = {}) {
  const headers = { Authorization: `Bearer ${token}`, ...(key && { "Idempotency-Key": key }) };
  if (body) headers["Content-Type"] = body instanceof Blob ? "application/octet-stream" : "application/json";
  if (body && !(body instanceof Blob)) body = JSON.stringify(body);
  const lost = () => Promise.reject(failure(SILENCE, 0));
  const response = await fetch(`/api/${path}`, { method, headers, body, signal }).catch(lost);
  if (response.ok) return READERS[read](response).catch(lost);
  const refusal = await response.json().catch(() => ({ detail: response.statusText }));
  throw failure(plainly(String(refusal.detail)), response.status);
}

/** Values that are not there are left out, and objects become JSON. */
export function withQuery(path, query) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  const texts = given.map(([name, value]) => [name, typeof value === "object" ? JSON.stringify(value) : value]);
  return given.length ? `${path}?${new URLSearchParams(texts)}` : path;
}

export const get = (path, query = {}, signal) => request(withQuery(path, query), { signal });

export const post = (path, body, signal) => request(path, { method: "POST", body, signal });

export async function download(path, body, name) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await request(path, { method: "POST", body, read: "blob" }));
  link.download = name;
  link.click();
  URL.revokeObjectURL(link.href);
}

export const imagePath = (id) => `images/${encodeURIComponent(id)}`;

/** `cut` chooses a volume's slice: `{plane, axis}`. */
export const previewUrl = (id, cut = {}) => `/api/${withQuery(`${imagePath(id)}/preview`, { ...cut, token })}`;
