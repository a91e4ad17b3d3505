// The server's plain words on how good a model is.

import { el } from "../shared/dom.js";
import { message, warnings } from "../shared/messages.js";

export function verdict({ summary, cautions, beats_guess }, more = []) {
  const [headline, ...rest] = summary;
  return el(
    "div.stack.verdict",
    headline && el(beats_guess === false ? "p.headline.poor" : "p.headline", message(headline)),
    rest.length > 0 &&
      el(
        "ul",
        rest.map((sentence) => el("li", message(sentence))),
      ),
    warnings([...new Set([...cautions, ...more])]),
  );
}
