"""Numba's store of machine code, made to put up with damaged files and read-only folders."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba.core import caching


class _Unchecked:
    """Numba passes over a folder that it cannot write to, although the code is there."""

    def ensure_cache_path(self) -> None:
        pass


class _GivenFolder(_Unchecked, caching.UserProvidedCacheLocator):  # type: ignore[misc]
    pass


class _PackageFolder(_Unchecked, caching.InTreeCacheLocator):  # type: ignore[misc]
    pass


class _PreferredImpl(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_GivenFolder, _PackageFolder)


class _PreferredCache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _PreferredImpl


class CodeCache(caching.NullCache):  # type: ignore[misc]
    """Reads the preferred folder, and reads and writes the first one that is writable.

    The code can always be compiled again, so no failure here is an error.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        for kind in (_PreferredCache, caching.FunctionCache):
            with suppress(Exception):
                if (code := kind(self._function).load_overload(signature, context)) is not None:
                    return code
        return None

    def save_overload(self, signature: Any, code: Any) -> None:
        with suppress(OSError, RuntimeError):  # the disk is full, or no folder is writable
            cache = caching.FunctionCache(self._function)
            try:
                cache.save_overload(signature, code)
            except Exception:
                cache.flush()  # replaces an index that cannot be read
                cache.save_overload(signature, code)
