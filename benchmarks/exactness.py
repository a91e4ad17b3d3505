"""Whether `converged_` and `tol` keep their meaning on awkward problems.

SVM_SEED draws other problems.
"""

import os
import sys
from collections import defaultdict

from benchmarks.report import Table
from tests.engine import awkward

_PROBLEMS = 2000
_COLUMNS = [
    "Data",
    "Problems",
    "Converged",
    "Not, where LIBSVM does",
    "Largest true gap / tol",
    "Largest score error / tol",
    "Scores too large for float64 to hold to tol",
    "Labels that depend on the batch",
]


def exactness(only):
    seed, by_kind = int(os.environ.get("SVM_SEED", "0")), defaultdict(list)
    for index in range(_PROBLEMS):
        case = awkward.draw(seed, index)
        by_kind[case.kind].append(finding := awkward.examine(case))
        for promise in finding.broken_promises:
            print(f"Problem {index}, {case}: {promise}", file=sys.stderr)
    by_kind["All"] = [finding for findings in by_kind.values() for finding in findings]
    table = Table("Exactness", _COLUMNS)
    for kind, findings in by_kind.items():
        table.add(kind.capitalize(), *_summarise(findings))
    return [table]


def _summarise(findings):
    def count(name):
        return f"{sum(getattr(finding, name) for finding in findings):,}"

    gap = max(finding.gap for finding in findings)
    error = max(finding.score_error for finding in findings if not finding.is_beyond_float64)
    solved = f"{len(findings):,}", count("converged"), count("libsvm_solves")
    return *solved, f"{gap:.2f}", f"{error:.2f}", count("is_beyond_float64"), count("labels_differ")
