"""Prediction intervals on real tables."""

import numpy as np
import pandas as pd
import pytest

from tests import outside_data
from tests.service.learning import ByDefault

REGRESSIONS = [
    *("ames", "cadata", "computers", "concrete"),
    *("cpusmall", "deliveries", "diamonds", "wine-red"),
]


@pytest.mark.slow
@pytest.mark.parametrize("name", REGRESSIONS)
def test_nine_in_ten_fresh_rows_are_covered_at_any_size_of_prediction(name):
    table = pd.read_csv(outside_data.path(f"quality/{name}.csv.xz"))
    cut, target = len(table) * 3 // 4, table.columns[-1]
    model, fresh = ByDefault(table[:cut], target=target, task="regression"), table[cut:]
    low, high = model.output("intervals", fresh).T
    holds = fresh[target].between(low, high).to_numpy()
    assert 0.87 <= holds.mean() <= 0.93
    quarters = np.array_split(holds[np.argsort(low + high)], 4)
    assert min(quarter.mean() for quarter in quarters) >= 0.8
