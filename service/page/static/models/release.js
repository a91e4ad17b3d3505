// Which version serves, and changing that.

import { button } from "../shared/actions.js";
import { showAgain } from "../shared/address.js";
import { call } from "../shared/api.js";
import { badge, card, el, fold, table } from "../shared/dom.js";
import { moment } from "../shared/format.js";
import { can } from "../shared/key.js";
import { problemBox } from "../shared/messages.js";

const MOVES = {
  create: "Promoted",
  promote: "Promoted",
  rollback: "Rolled back",
  delete: "Released",
};

const aliasPath = (model) => `models/${model.name}/aliases/production`;

export function servingBadges({ serves, version, aliases }) {
  const own = Object.keys(aliases).filter((alias) => aliases[alias] === version);
  return [serves && badge("serving", ".succeeded"), own.map((alias) => badge(alias))];
}

// `expected` keeps it from undoing what someone else has done since the page was drawn.
export function promoteButton(model, problem, style, text = "Promote") {
  const json = { version: model.version, expected: model.aliases.production };
  const promote = () => call(aliasPath(model), { method: "PUT", json }).then(showAgain);
  return button(text, problem, promote, style);
}

export async function releaseCard(model, signal) {
  const { name, serving, aliases } = model;
  const rule = aliases.production
    ? `Requests for ${name} get version ${serving}, until another is promoted.`
    : `Requests for ${name} get its newest version, now ${serving}. Training again replaces it at once.`;
  if (!can("train")) return card("Serving", el("p", rule));
  const { moves, rollback_to } = await call(`${aliasPath(model)}/history`, { signal });
  const problem = problemBox();
  const json = { expected: aliases.production };
  const rollBack = () => call(`${aliasPath(model)}/rollback`, { json }).then(showAgain);
  const actions = [
    rollback_to && button(`Roll back to version ${rollback_to}`, problem, rollBack),
    !aliases.production &&
      promoteButton({ ...model, version: serving }, problem, "", `Keep serving version ${serving}`),
  ];
  return card(
    "Serving",
    el("p", rule),
    can("admin") && el("div.actions", actions),
    problem,
    history(moves),
  );
}

function history(moves) {
  const rows = moves.map(({ action, version, moved_at, key }) => [
    MOVES[action],
    version,
    moment(moved_at),
    key,
  ]);
  return (
    rows.length > 0 &&
    fold("History", table(["Change", "Version", "When", "Key"], rows, ".records"))
  );
}
