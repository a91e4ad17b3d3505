// Calling the API. Paths are relative, so the page also works under a proxy's prefix.

let asking = null;

// Resolves to whether a key was entered. Requests that fail together share one dialog.
export function askForKey(problem = "") {
  const [dialog, input] = ["key-dialog", "key"].map((id) => document.getElementById(id));
  asking ??= new Promise((resolve) => {
    document.getElementById("key-problem").textContent = problem;
    dialog.returnValue = input.value = "";
    dialog.onclose = () => {
      const isSaved = dialog.returnValue === "save";
      if (isSaved) sessionStorage.setItem("key", input.value.trim());
      asking = null;
      resolve(isSaved);
    };
    dialog.showModal();
  });
  return asking;
}

export async function request(path, { json, headers = {}, ...options } = {}) {
  if (json) {
    options = { method: "POST", ...options, body: JSON.stringify(json) };
    headers = { ...headers, "Content-Type": "application/json" };
  }
  for (;;) {
    const key = sessionStorage.getItem("key");
    const authorization = key ? { Authorization: `Bearer ${key}` } : {};
    const reply = await fetch(path, { ...options, headers: { ...headers, ...authorization } }).catch(
      () => Promise.reject(new Error("The server does not answer.")),
    );
    if (reply.ok) return reply;
    if (reply.status === 401 && (await askForKey(key ? "That key is not valid." : ""))) continue;
    const body = await reply.json().catch(() => ({ error: `The server answered ${reply.status}.` }));
    throw Object.assign(new Error(body.error), { status: reply.status });
  }
}

export const call = async (path, options) => (await request(path, options)).json();

// Server-sent events, read by hand because EventSource cannot send a key.
export async function* events(path, options) {
  const reader = (await request(path, options)).body.pipeThrough(new TextDecoderStream()).getReader();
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
