"""Extending another package if and when the user imports it, since importing it is slow."""

import sys
import warnings
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any


def after_import(package: str, extend: Callable[[], None]) -> None:
    """Call `extend` once the package has loaded, which may be now."""

    def try_to_extend() -> None:
        try:
            extend()
        except Exception as error:  # which must not stop a program that needs no extension
            warnings.warn(f"svm_engine could not extend {package}: {error!r}", stacklevel=2)

    if sys.modules.get(package) is not None:
        try_to_extend()
    else:
        sys.meta_path.insert(0, _Finder(package, try_to_extend))


class _Finder:
    def __init__(self, package: str, then: Callable[[], None]) -> None:
        self._package, self._then = package, then

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != self._package or (spec := PathFinder.find_spec(name, path)) is None:
            return None
        loader: Any = spec.loader
        if loader is None:
            return None
        load = loader.exec_module

        def load_and_extend(module: Any) -> None:
            load(module)
            if module.__name__ == self._package:  # an archive's modules share their loader
                self._then()

        loader.exec_module = load_and_extend
        return spec
