"""The client's calls that judge versions, and that choose the one which serves."""

from contextlib import nullcontext
from typing import Any

from service.client import bodies
from service.client.connection import Connection, Json, route
from service.errors import ConflictError, field_error

DEFAULT_ALIAS = "production"
# How often a comparison is made, if the alias keeps moving while it runs.
_MOST_COMPARISONS = 3


class Releasing(Connection):
    def evaluate(
        self,
        model: str,
        data: Any = None,
        y: Any = None,
        against: str | None = None,
        **options: Any,
    ) -> Json:
        """Metrics on rows that have a target, and drift on any rows.

        `options` are the other fields of the request, such as target="churn" or metric="auc".
        """
        with bodies.request_body(options | {"against": against}, data, y) as body:
            return self._json("POST", route("models", model, "evaluate"), **body)

    def promote(
        self, name: str, version: int, alias: str = DEFAULT_ALIAS, expected: int | None = None
    ) -> Json:
        """With `expected`, only if the alias still means that version."""
        target = {"version": version, "expected": expected}
        return self._json("PUT", route("models", name, "aliases", alias), json=target)

    def promote_if_better(
        self,
        name: str,
        version: int,
        data: Any = None,
        y: Any = None,
        alias: str = DEFAULT_ALIAS,
        **options: Any,
    ) -> Json:
        """Promote a version only if it clearly beats the one that serves, on these labelled rows.

        Returns `promoted`, the `version` that the alias now means, and the `evaluation`.
        Until `production` is set, the newest version serves as soon as it is made. So that one is
        compared with the version before it, and if it loses, the alias is set to that version.
        """
        with bodies.open_file(data) if bodies.is_file(data) else nullcontext(data) as rows:
            for _ in range(_MOST_COMPARISONS - 1):
                try:
                    return self._contest(name, version, alias, rows, y, options)
                except ConflictError as error:
                    if error.code != "alias_moved":
                        raise
            return self._contest(name, version, alias, rows, y, options)

    def _contest(
        self, name: str, version: int, alias: str, data: Any, y: Any, options: Json
    ) -> Json:
        newest = self._newest(name)
        current = _meant_by(alias, newest[0])
        rival = current or newest[0]["serving"]
        is_on_trial = version == current and alias not in newest[0]["aliases"]
        if is_on_trial:
            rival = newest[-1]["version"]
        against = None if rival == version else f"{name}@{rival}"
        evaluation = self.evaluate(f"{name}@{version}", data, y, against, **options)
        if not evaluation["n_labelled"]:
            raise field_error("target", "the rows need targets, to tell how good a version is.")
        if is_promoted := against is None or evaluation["against"]["better"] is True:
            current = self.promote(name, version, alias, current)["version"]
        elif is_on_trial:
            current = self.rollback(name, alias, current)["version"]
        outcome = {"promoted": is_promoted, "version": current, "evaluation": evaluation}
        return {"name": name, "alias": alias} | outcome

    def rollback(self, name: str, alias: str = DEFAULT_ALIAS, expected: int | None = None) -> Json:
        """Undo the alias's last promotion.

        `expected` is by default the version that it means now. So if two people see the same fault
        and roll back at once, the alias goes back one step, and the second gets a conflict.
        """
        condition = {"expected": expected or _meant_by(alias, self._newest(name)[0])}
        return self._json(
            "POST", route("models", name, "aliases", alias, "rollback"), json=condition
        )

    def history(self, name: str, alias: str = DEFAULT_ALIAS) -> list[Json]:
        """The alias's moves, newest first."""
        return list(self._every(route("models", name, "aliases", alias, "history"), "moves"))

    def _newest(self, name: str) -> list[Json]:
        """The newest version, and the one before it if there is one."""
        page = self._json("GET", route("models", name, "versions"), params={"limit": 2})
        return list(page["versions"])


def _meant_by(alias: str, summary: Json) -> int | None:
    version: int | None = summary["aliases"].get(alias)
    return summary["serving"] if alias == DEFAULT_ALIAS else version
