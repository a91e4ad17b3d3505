"""How the engine's loops are compiled."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable

from svm_engine.code_cache import CodeCache
from svm_engine.forks import hold_across_forks

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


def _compiled_sources_digest() -> str:
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    relevant = (text for text in sources if b"svm_engine.jit" in text or b"numba" in text)
    return hashlib.sha256(b"".join(relevant)).hexdigest()[:8]


_DIGEST = _compiled_sources_digest()
hold_across_forks(global_compiler_lock)


def compiled[F: Callable[..., Any]](function: F) -> F:
    """Compile on first use, keep the machine code on disk, and run it without the GIL."""
    return _cached(function, nogil=True)


def brief[F: Callable[..., Any]](function: F) -> F:
    """As `compiled`, for work so short that winning the GIL back would take longer."""
    return _cached(function, nogil=False)


def _cached[F: Callable[..., Any]](function: F, *, nogil: bool) -> F:
    # Numba notices changes to a function's own file only, so after an upgrade it would load
    # old code for the callees. It names the cache after the function, digest included.
    function.__qualname__ += f"_{_DIGEST}"
    dispatcher = numba.njit(nogil=nogil, **_OPTIONS)(function)
    dispatcher._cache = CodeCache(function)
    return cast(F, dispatcher)


def compilable[F: Callable[..., Any]](function: F) -> F:
    """Leave it as Python, and let compiled code call it too."""
    return cast(F, register_jitable(function))


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Compile into each caller, so that vectors stay in registers and constants fold.

    The function must not allocate: it is built without reference counting, whose
    atomic operations would cost more than its arithmetic.
    """
    options = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True, "_nrt": False}
    return cast(F, numba.njit(**options)(function))
