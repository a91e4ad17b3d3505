"""What the pool's processes need. It is loaded once, by the process that they are forks of."""

import gc
from importlib import import_module

from svm_engine.warm_up import warm_up_scoring

for name in ("app", "cli", "formats.delimited", "formats.encoding", "formats.parquet"):
    import_module(f"service.{name}")
warm_up_scoring()
gc.freeze()  # or the collector would make each fork copy all of it
