// The part of the address after #, which names the view and holds its search and sort.

export function address() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split(/\?(.*)/s);
  return { parts: path.split("/").map(decodeURIComponent), query: new URLSearchParams(query) };
}

// Without a new entry in the history, and without showing the view anew.
export function setQuery(values) {
  const query = new URLSearchParams(Object.entries(values).filter(([, value]) => value));
  const path = location.hash.split("?")[0] || "#/";
  history.replaceState(history.state, "", query.size ? `${path}?${query}` : path);
}

export const showAgain = () => dispatchEvent(new Event("hashchange"));
