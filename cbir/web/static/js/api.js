// The JSON API. The token stays in the page's address, and is stored nowhere.

const token = new URLSearchParams(location.search).get("token") ?? "";

export async function request(path, { method = "GET", body, signal } = {}) {
  const headers = { Authorization: `Bearer ${token}` };
  if (body) headers["Content-Type"] = body instanceof Blob ? "application/octet-stream" : "application/json";
  if (body && !(body instanceof Blob)) body = JSON.stringify(body);
  const response = await fetch(`/api/${path}`, { method, headers, body, signal }).catch(() => {
    throw new Error("The explorer does not answer. Is “cbir serve” still running?");
  });
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({ detail: response.statusText }));
  throw new Error(refusal.detail);
}

export const get = async (path, query = {}) => (await request(`${path}?${new URLSearchParams(query)}`)).json();

export const post = async (path, body, signal) => (await request(path, { method: "POST", body, signal })).json();

export const imagePath = (id) => `images/${encodeURIComponent(id)}`;

export const previewUrl = (id) => `/api/${imagePath(id)}/preview?${new URLSearchParams({ token })}`;
