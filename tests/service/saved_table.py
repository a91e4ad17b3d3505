"""One table with every kind of column, in the ways that people save and type it."""

import csv
import gzip
import io
import json
import unicodedata
from datetime import date, timedelta

import pandas as pd

NAMES = ["id", "price", "town", "member", "joined", "note", "same", "label"]
ROWS = [
    [
        100 + 7 * k,
        None if k % 9 == 4 else 950.25 + 13.5 * k,
        [None, "Köln", "Évry", "St Ives"][k % 4],
        k % 3 == 0,
        date(2024, 1, 1) + timedelta(days=5 * k),
        f'bought item {k % 25}, said "{["good", "bad"][k % 2]}" twice',
        "x",
        ["yes", "no"][k % 2],
    ]
    for k in range(30)
]


def as_text(delimiter=",", cell=lambda value: value, missing="", header=NAMES):
    text = io.StringIO()
    body = [[missing if value is None else cell(value) for value in row] for row in ROWS]
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows([header, *body])
    return text.getvalue()


def respelt(kind, spell):
    return lambda value: spell(value) if type(value) is kind else value


def saved(method, **options):
    file = io.BytesIO()
    getattr(pd.DataFrame(ROWS, columns=NAMES), method)(file, **options)
    return file.getvalue()


GERMAN = str.maketrans(",.", ".,")
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
CLEAN = as_text()
VARIANTS = {
    "tabs": as_text("\t"),
    "pipes": as_text("|"),
    "spaces": as_text(" ", missing="NA"),
    "decimal commas": as_text(";", respelt(float, lambda v: f"{v:,.2f}".translate(GERMAN))),
    "currency": as_text(cell=respelt(float, "${:,.2f}".format)),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "cp1252": CLEAN.encode("cp1252"),
    "utf-16": as_text("\t").encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "title": "Customer report, 2024\n\n" + CLEAN,
    "padded title": "Customer report,,,,,,,\n,,,,,,,\n" + CLEAN,
    "sep line": "sep=;\n" + as_text(";"),
    "empty rows": CLEAN.replace("no\n", "no\n\n,,,,,,,\n  \n"),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "stray spaces": as_text(cell=" {} ".format, header=[f" {name} " for name in NAMES]),
    "space before a quote": CLEAN.replace(',"bought', ', "bought'),
    "capitals": as_text(
        cell=lambda v: v if v in ("yes", "no") else str(v).upper(),
        header=list(map(str.upper, NAMES)),
    ),
    "missing marks": as_text(missing="#N/A"),
    "day first": as_text(cell=respelt(date, "{:%d/%m/%Y}".format)),
    "month first": as_text(cell=respelt(date, "{:%m/%d/%y}".format)),
    "month names": as_text(cell=respelt(date, "{:%d %b %Y}".format)),
    "gzip": gzip.compress(CLEAN.encode()),
    "excel": saved("to_excel", index=False, startrow=2),
    "parquet": saved("to_parquet"),
    "json": json.dumps(RECORDS, default=str, indent=1),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "json with spelt numbers": json.dumps(
        [r | {"price": r["price"] and f"{r['price']:,.2f}"} for r in RECORDS], default=str
    ),
    "json lines": "\n".join(json.dumps(record, default=str) for record in RECORDS),
}
