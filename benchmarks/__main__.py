"""Runs the benchmark's sections, and with --write puts their tables in docs/performance.md."""

import argparse
import os

from benchmarks import (
    ageing,
    chaos,
    exactness,
    fits,
    heavy,
    interfaces,
    published,
    quality,
    service,
    serving,
    sgemm,
    soak,
    sweep,
    tables,
)
from benchmarks.report import write_to_docs
from svm_engine.warm_up import warm_up_scoring, warm_up_training

_IN_PYTHON = [
    fits.kernel,
    fits.wide,
    sgemm.sgemm,
    fits.linear,
    fits.search,
    fits.scale,
    fits.probability,
    sweep.sweep,
]
SECTIONS = {
    section.__name__: section
    for section in [
        *_IN_PYTHON,
        exactness.exactness,
        serving.serving,
        serving.records,
        published.published,
        heavy.heavy,
        service.service,
        interfaces.interfaces,
        tables.tables,
        quality.quality,
        quality.unseen,
        quality.text,
        quality.flights,
        chaos.chaos,
        ageing.ageing,
        soak.soak,
    ]
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; all by default")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--data", nargs="+", help="only the workloads on these data sets")
    choice.add_argument("--write", action="store_true", help="update docs/performance.md")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(unknown)}")
    if not os.environ.get("SVM_TEST_DATA"):
        parser.error("set SVM_TEST_DATA to the folder of public data sets")
    warm_up_scoring()
    warm_up_training()
    results = []
    for name in arguments.sections or SECTIONS:
        for table in SECTIONS[name](arguments.data):
            results.append(table)
            if arguments.write:
                write_to_docs(table)
    print(*(f"\n## {table.title}\n\n{table.markdown()}" for table in results), sep="")


if __name__ == "__main__":
    main()
