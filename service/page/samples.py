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


def _payments() -> str:
    """Few are frauds. From July on, the frauds move from the web to the app."""
    random, n = np.random.default_rng(4), 12_000
    day = np.datetime64("2025-01-01") + np.sort(random.integers(0, 365, n)).astype("m8[D]")
    channel = random.choice(["shop", "web", "app"], n, p=[0.5, 0.3, 0.2])
    amount, account_days = random.lognormal(3.5, 1, n), random.exponential(400, n).astype(int)
    attacked = np.where(day < np.datetime64("2025-07-01"), "web", "app")
    risk = np.log(amount) - 0.7 * np.log1p(account_days) + 3 * (channel == attacked)
    return _to_csv(
        payment_id=np.arange(500_001, 500_001 + n),
        day=day.astype(str),
        channel=channel,
        amount=amount.round(2),
        account_days=account_days,
        fraud=np.where(risk + random.normal(0, 0.6, n) > 4, "yes", "no"),
    )


_REQUESTS = {
    "billing": ["I was charged twice", "the invoice is wrong", "I want a refund for the order"],
    "delivery": ["the parcel has not arrived", "my order is late", "the box came damaged"],
    "login": ["I forgot my password", "my account is locked", "the code for the app is wrong"],
}


def _messages() -> str:
    random, n = np.random.default_rng(5), 600
    teams = random.choice(list(_REQUESTS), n)
    greetings = ["Hello,", "Hi team,", "Good morning,", "Sorry, but", "Once again,", "Help:"]
    times = ["today", "this week", "since Monday", "as before", "for the second time"]
    endings = ["Please help.", "Thanks.", "Call me back.", "This is urgent.", "What can I do?"]
    texts = [
        "{} {} {}. {}".format(*map(random.choice, (greetings, _REQUESTS[team], times, endings)))
        for team in teams
    ]
    is_misrouted = random.random(n) < 0.06
    return _to_csv(message=texts, team=np.where(is_misrouted, random.permutation(teams), teams))


SAMPLES: dict[str, Callable[[], str]] = {
    "moons.csv": _moons,
    "customers.csv": _customers,
    "wave.csv": _wave,
    "payments.csv": _payments,
    "messages.csv": _messages,
}
