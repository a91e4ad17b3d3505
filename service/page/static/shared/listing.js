// A list that is fetched as far as the user asks. The address remembers how far, for Back.

import { latestOnly } from "./actions.js";
import { address, setQuery } from "./address.js";
import { firstEntries } from "./api.js";
import { el, fill, note } from "./dom.js";
import { count } from "./format.js";
import { problemBox } from "./messages.js";

const AT_A_TIME = 200;

// `query()` gives the route's parameters, and `draw(entries)` what to show.
export function listing({ path, key, query = () => ({}), draw, signal }) {
  const content = el("div.stack");
  const problem = problemBox();
  let wanted = Number(address().query.get("rows")) || AT_A_TIME;
  let drawn = null;

  const refresh = latestOnly(signal, problem, async (signal) => {
    const page = await firstEntries(path, key, wanted, { query: query(), signal });
    setQuery({ ...query(), rows: wanted > AT_A_TIME && wanted });
    // Drawing the same again would only take the keyboard's place from the user.
    if (drawn === JSON.stringify(page)) return;
    drawn = JSON.stringify(page);
    fill(content, draw(page.entries), page.total > page.entries.length && more(page));
  });
  function more({ entries, total }) {
    const onclick = () => {
      wanted += AT_A_TIME;
      refresh();
    };
    const shown = note(`${count(entries.length)} of ${count(total)}`);
    return el("div.actions", el("button", { onclick }, "Show more"), shown);
  }
  return { element: [problem, content], refresh };
}
