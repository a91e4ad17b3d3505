// Copies of the user's files, in the browser's own storage, so that they outlive a reload.

// For a file that the browser has no room for, which then lasts as long as the page.
const inMemory = new Map();

const settled = (request, success) =>
  new Promise((resolve, reject) => {
    request.addEventListener(success, resolve);
    for (const failure of ["error", "abort"]) request.addEventListener(failure, reject);
  });

// Resolves to the result of the request that `use` makes, once that is on disk.
async function withStore(mode, use) {
  const opening = indexedDB.open(`${location.pathname} files`);
  opening.onupgradeneeded = () => opening.result.createObjectStore("files");
  await settled(opening, "success");
  try {
    const transaction = opening.result.transaction("files", mode);
    const request = use(transaction.objectStore("files"));
    await settled(transaction, "complete");
    return request.result;
  } finally {
    opening.result.close();
  }
}

export async function putFile(id, file) {
  await withStore("readwrite", (store) => store.put(file, id)).catch(() => inMemory.set(id, file));
}

// Resolves to undefined if the file is gone.
export async function getFile(id) {
  return inMemory.get(id) ?? withStore("readonly", (store) => store.get(id)).catch(() => undefined);
}

export async function keepOnlyFiles(ids) {
  for (const id of inMemory.keys()) if (!ids.includes(id)) inMemory.delete(id);
  await withStore("readwrite", (store) => {
    const stored = store.getAllKeys();
    stored.onsuccess = () => {
      for (const id of stored.result) if (!ids.includes(id)) store.delete(id);
    };
    return stored;
  }).catch(() => undefined);
}
