"""The engine in processes that fork, end early, or find their compiled code in a bad state."""

import os
import subprocess
import sys

import pytest

# Prints a result, and how many times the function behind it had to be compiled.
COUNT_COMPILATIONS = """
import numpy as np
from svm_engine.arrays import is_finite
print(is_finite(np.eye(2)), len(is_finite.stats.cache_misses))
"""

FIT_WITHOUT_JOIN = """
import threading, numpy as np
from svm_engine import SVC

def fit():
    threading.main_thread().join()
    X = np.random.default_rng(0).normal(size=(90, 2))
    print(SVC(n_jobs=2).fit(X, np.arange(90) % 3).converged_)

threading.Thread(target=fit).start()
"""

FORK_WHILE_COMPILING = """
import os, signal, threading, numpy as np
from numba.core import event
from svm_engine.kernels.computed import ComputedGram
from svm_engine.kernels.kernel import Kernel

def arrange():
    return ComputedGram(np.eye(2), Kernel("rbf")).rows.width

class Listener(event.Listener):
    def on_start(self, _): compiling.set()
    def on_end(self, _): pass

compiling = threading.Event()
event.register("numba:compile", Listener())
threading.Thread(target=arrange).start()
compiling.wait()
if os.fork() == 0:
    signal.alarm(60)
    print(arrange(), flush=True)
    os._exit(0)
os.wait()
"""


def run(script, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    return subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)


def test_a_fit_outlives_the_main_thread():
    assert run(FIT_WITHOUT_JOIN) == "True\n"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_during_compilation_can_work(tmp_path):
    assert run(FORK_WHILE_COMPILING, NUMBA_CACHE_DIR=tmp_path) == "2\n"


def test_damaged_compiled_code_is_compiled_once_more(tmp_path):
    run(COUNT_COMPILATIONS, NUMBA_CACHE_DIR=tmp_path)
    for pattern in ("*.nbi", "*.nbc"):
        next(tmp_path.rglob(pattern)).write_bytes(b"")
        assert run(COUNT_COMPILATIONS, NUMBA_CACHE_DIR=tmp_path) == "True 1\n"
        assert run(COUNT_COMPILATIONS, NUMBA_CACHE_DIR=tmp_path) == "True 0\n"


def test_compiled_code_in_a_read_only_folder_is_used(tmp_path):
    # Permissions do not bind root, so this fails the test that Numba makes of each folder.
    read_only = """
import tempfile
def refuse(**_): raise PermissionError
tempfile.TemporaryFile = refuse
"""
    assert run(read_only + COUNT_COMPILATIONS, NUMBA_CACHE_DIR=tmp_path) == "True 1\n"
    run(COUNT_COMPILATIONS, NUMBA_CACHE_DIR=tmp_path)
    assert run(read_only + COUNT_COMPILATIONS, NUMBA_CACHE_DIR=tmp_path) == "True 0\n"
