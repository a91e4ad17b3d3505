"""Bringing the plain data of an earlier model file or bundle up to today's format."""

from typing import Any

# docs/operations.md describes each version. A change of layout needs a new number, a step here
# that upgrades the one before, and a stored example among the tests.
FORMAT_VERSION = 3

Plain = dict[str, Any]


def upgraded(plain: Plain) -> Plain:
    for version, step in enumerate([_add_convergence, _add_schema], 1):
        if plain["format_version"] == version:
            plain = step(plain) | {"format_version": version + 1}
    return plain


def _add_convergence(plain: Plain) -> Plain:
    return plain | {"notes": plain["notes"] | {"convergence": None}}


def _add_schema(plain: Plain) -> Plain:
    """Format 2 did not keep how its file was written, so this states what was assumed then."""
    if (encoder := plain["encoder"]) is None:
        return plain
    columns, features = zip(*map(_column_and_feature, encoder["features"]), strict=True)
    width, target = encoder["unnamed_layout"] or (0, None)
    schema = {
        "columns": list(columns),
        "container": {"has_names": not width, "width": width, "encoding": "cp1252"},
        "target_position": target,
        "conventions": sorted({c["kind"][5:] for c in columns if c["kind"].startswith("date_")}),
    }
    return plain | {"encoder": {"schema": schema, "features": list(features), "gaps": []}}


def _column_and_feature(old: Plain) -> tuple[Plain, Plain]:
    column = {"name": old["name"], "kind": old["kind"]}
    if old["kind"] == "category":
        # Its levels are in lower case, and its numbers respelt, which a cell matches all the same.
        levels = [level for level in old["levels"] if level]
        return column | {"levels": levels}, {"encoding": "one_hot", "levels": old["levels"]}
    if old["kind"] == "text":
        return column, {"encoding": "tf_idf", "words": old["words"], "rarities": old["rarities"]}
    if old["kind"] != "number":
        column["first_year"] = 1977  # a year of two digits was taken to lie within 50 of today
    return column, {"encoding": "quantity", "fill": old["fill"]}
