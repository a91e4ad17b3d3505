// Calling the API. Paths are relative, so the page also works under a proxy's prefix.

import { askForKey, authorization, hasKey } from "./key.js";

const LARGEST_PAGE = 1000;

const failure = (message, facts) => Object.assign(new Error(message), { details: [] }, facts);

// `json` and `form` are fields to post. A failure has the API's `status`, `code` and `details`.
export async function request(path, { json, form, headers = {}, ...options } = {}) {
  const body = form ? toFormData(form) : JSON.stringify(json);
  const type = json && { "Content-Type": "application/json" };
  for (;;) {
    const allHeaders = { ...headers, ...type, ...authorization() };
    const sent = { method: body ? "POST" : "GET", body, headers: allHeaders, ...options };
    const reply = await fetch(path, sent).catch((error) => explainSilence(error, form?.file));
    if (reply.ok) return reply;
    const { status } = reply;
    if (status === 401 && (await askForKey(hasKey() ? "Your key is no longer valid." : "")))
      continue;
    // A proxy answers in a shape of its own.
    const { error, ...facts } = await reply.json().catch(() => ({}));
    throw failure(error ?? `The server answered with the status ${status}.`, { status, ...facts });
  }
}

export async function call(path, options) {
  return (await request(path, options)).json().catch(explainSilence);
}

function toFormData(fields) {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) {
    const isPlain = typeof value === "string" || value instanceof Blob;
    if (value !== undefined) form.append(name, isPlain ? value : JSON.stringify(value));
  }
  return form;
}

export async function explainSilence(error, file) {
  if (error.name === "AbortError") throw error;
  // Browsers refuse to send a file that was saved again after it was chosen.
  const firstByte = file?.slice(0, 1).arrayBuffer();
  await firstByte?.catch(() => {
    throw failure(`${file.name} has changed since you chose it. Choose it again.`);
  });
  throw failure("The server did not answer.", { code: "no_answer" });
}

// The first `count` entries under `key` of a route that answers in pages, and their total.
export async function firstEntries(path, key, count, { query, signal } = {}) {
  const entries = [];
  for (;;) {
    const limit = Math.min(LARGEST_PAGE, count - entries.length);
    const parameters = new URLSearchParams({ ...query, offset: entries.length, limit });
    const page = await call(`${path}?${parameters}`, { signal });
    entries.push(...page[key]);
    if (page[key].length < limit || entries.length >= count) return { entries, total: page.total };
  }
}

// Server-sent events, read by hand because EventSource cannot send a key.
export async function* events(path, options) {
  const reader = (await request(path, options)).body
    .pipeThrough(new TextDecoderStream())
    .getReader();
  let unread = "";
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const blocks = (unread + piece.value).split("\n\n");
    unread = blocks.pop();
    for (const block of blocks) {
      const fields = block.split("\n").map((line) => line.split(/: (.*)/s, 2));
      const { event, data, id } = Object.fromEntries(fields);
      if (data) yield { event, id, data: JSON.parse(data) };
    }
  }
}
