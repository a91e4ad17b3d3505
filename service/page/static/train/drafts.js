// A draft is a file and the choices for training on it: {id, file: {id, name}, choices}.
// The browser keeps the latest ones, and under each job's id the draft that started it.

import { keepOnlyFiles, putFile } from "./shelf.js";

const STORED_AS = `${location.pathname} drafts`;
const MOST_DRAFTS = 100;
const MOST_FILES = 5;
const KEPT_MILLISECONDS = 7 * 24 * 3600 * 1000;

// crypto.randomUUID exists only on localhost and over HTTPS.
export const randomId = () =>
  Array.from(crypto.getRandomValues(new Uint32Array(3)), (part) => part.toString(36)).join("");

// Newest first.
function stored() {
  const drafts = JSON.parse(localStorage.getItem(STORED_AS) ?? "[]");
  return drafts.filter((draft) => Date.now() - draft.savedAt < KEPT_MILLISECONDS);
}

const store = (drafts) => localStorage.setItem(STORED_AS, JSON.stringify(drafts));

export const findDraft = (id) => stored().find((draft) => draft.id === id);

export function saveDraft(draft) {
  const others = stored().filter(({ id }) => id !== draft.id);
  store([{ ...draft, savedAt: Date.now() }, ...others].slice(0, MOST_DRAFTS));
}

// The newest draft of each file that is kept.
export function recentDrafts() {
  const byFile = new Map();
  for (const draft of stored()) {
    if (draft.file && !byFile.has(draft.file.id)) byFile.set(draft.file.id, draft);
  }
  return [...byFile.values()].slice(0, MOST_FILES);
}

export const dropOldFiles = () => keepOnlyFiles(recentDrafts().map((draft) => draft.file.id));

export async function attachFile(draft, file) {
  draft.file = { id: randomId(), name: file.name };
  saveDraft(draft);
  await putFile(draft.file.id, file);
  await dropOldFiles();
}

export async function forgetDrafts() {
  store([]);
  await dropOldFiles();
}
