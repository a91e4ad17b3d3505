"""Made-up tables to try the service on. The last column of each is its target."""

import csv
import io
from collections.abc import Callable
from typing import Any

import numpy as np


def _to_csv(**columns: Any) -> str:
    cells = zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True)
    csv.writer(text := io.StringIO()).writerows([list(columns), *cells])
    return text.getvalue()


def _moons() -> str:
    random = np.random.default_rng(1)
    angle, is_lower = random.uniform(0, np.pi, 300), np.arange(300) % 2 == 1
    arc = np.array([np.cos(angle), np.sin(angle)])
    x, y = np.where(is_lower, [[1], [0.5]] - arc, arc) + random.normal(0, 0.17, arc.shape)
    return _to_csv(x=x.round(3), y=y.round(3), moon=np.where(is_lower, "lower", "upper"))


def _customers() -> str:
    random, n = np.random.default_rng(2), 600
    plan, months = random.integers(0, 3, n), random.integers(1, 60, n)
    tickets, spend = random.poisson(1.5, n), (20 + 25 * plan + random.gamma(4, 5, n)).round(2)
    unrest = 0.9 * tickets - 0.06 * months + 1.5 * (plan == 0) + random.normal(0, 0.6, n)
    return _to_csv(
        customer_id=np.arange(1001, 1001 + n),
        plan=np.array(["basic", "plus", "pro"])[plan],
        months=months,
        spend=np.where(random.random(n) < 0.04, "", spend.astype(str)),
        tickets=tickets,
        outcome=np.where(unrest > 0.8, "left", "stayed"),
    )


def _wave() -> str:
    random = np.random.default_rng(3)
    hour = np.sort(random.uniform(0, 24, 160))
    level = 3 + np.sin(hour / 2) * (1 + hour / 24) + random.normal(0, 0.15, len(hour))
    return _to_csv(hour=hour.round(2), level=level.round(3))


SAMPLES: dict[str, Callable[[], str]] = {
    "moons.csv": _moons,
    "customers.csv": _customers,
    "wave.csv": _wave,
}
