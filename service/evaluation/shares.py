"""Whether the share of rows with some trait has changed, by more than chance and enough to matter.

Every kind of drift is put in this one form, so each alarm can be told in a plain sentence.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from pydantic import BaseModel, Field

from service.models.verdict import percent

# The chance of any alarm among all of a file's columns, if its rows are like the training rows.
FALSE_ALARMS = 0.01
# In Cohen's h. It is the step from 50% to 60%, from 5% to 10%, or from none to 1%.
_LEAST_CHANGE = 0.2


class Drift(BaseModel):
    shifted: bool
    distance: float = Field(description="The largest change in a share of the rows, from 0 to 1.")
    p_value: float = Field(description="How often chance alone would give such a change.")
    change: str | None = Field(description="If it has shifted, the clearest sign of that.")


@dataclass(frozen=True)
class Share:
    count: float
    total: float
    # Rows of one group tell little more than one of them does.
    rows_per_group: float = 1.0

    @property
    def value(self) -> float:
        return min(1.0, self.count / self.total)

    @property
    def independent(self) -> int:
        return max(1, round(self.total / self.rows_per_group))


@dataclass(frozen=True)
class Trait:
    text: str  # which follows "rows", as "are missing" does
    before: Share
    now: Share
    is_ceiling: bool = False  # whether `before` is only known to be no larger

    @property
    def size(self) -> float:
        """Cohen's h, without its sign."""
        change = 2 * (math.asin(self.now.value**0.5) - math.asin(self.before.value**0.5))
        return max(0.0, change) if self.is_ceiling else abs(change)

    @property
    def clarity(self) -> float:
        return self.size / math.sqrt(1 / self.before.independent + 1 / self.now.independent)

    def p_value(self) -> float:
        """By Fisher's exact test, which holds for few rows and rare traits too."""
        from scipy.stats import hypergeom  # slow to import

        n_before, n_now = self.before.independent, self.now.independent
        before, now = round(self.before.value * n_before), round(self.now.value * n_now)
        draws = n_before + n_now, before + now, n_now
        is_rise = self.now.value > self.before.value
        tail = hypergeom.sf(now - 1, *draws) if is_rise else hypergeom.cdf(now, *draws)
        return min(1.0, 2 * float(tail))

    def describe(self) -> str:
        before = percent(self.before.value)
        if self.is_ceiling and self.before.count > 0:
            before = f"at most {before}"
        return f"{percent(self.now.value)} of the rows {self.text}, against {before} in training."


def drift_of(traits: Iterable[Trait], n_columns: int) -> Drift:
    """Of one column among so many. Each trait and column is one more chance of a false alarm."""
    tested = list(traits)
    if not (changed := [trait for trait in tested if trait.size]):
        return Drift(shifted=False, distance=0.0, p_value=1.0, change=None)
    clearest = max(changed, key=lambda trait: (trait.size >= _LEAST_CHANGE, trait.clarity))
    p_value = min(1.0, clearest.p_value() * len(tested))
    is_shifted = clearest.size >= _LEAST_CHANGE and p_value * n_columns < FALSE_ALARMS
    return Drift(
        shifted=is_shifted,
        distance=max(abs(trait.now.value - trait.before.value) for trait in changed),
        p_value=p_value,
        change=clearest.describe() if is_shifted else None,
    )
