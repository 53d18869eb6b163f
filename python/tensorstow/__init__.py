"""Tensorstow: the memory layer of a machine-learning runtime.

    tensorstow.plan("model.onnx", dims={"batch": 8}).arena_bytes
    tensorstow.numpy.install()  # And torch, cupy or onnxruntime.
    tensorstow.stats().live_bytes

The functions for pools and budgets are those of the one runtime that all frameworks share.
"""

import importlib
from typing import TYPE_CHECKING

from ._core import VERSION as __version__
from ._core import Block, Stream
from ._paths import get_include, get_library_dir
from ._pool import Pool, Stats
from ._runtime import Budget, Runtime, default_runtime
from ._session import Checkpoint, Session
from ._variable import Form, Variable

if TYPE_CHECKING:
    from . import cupy as cupy
    from . import numpy as numpy
    from . import onnxruntime as onnxruntime
    from . import torch as torch
    from ._command import replay, verify
    from ._plan import ArrayPlan, DoesNotFitError, FilePlan, Placement, Plan, plan
    from ._snapshot import convert_snapshot

budget = default_runtime.budget
create_pool = default_runtime.create_pool
device_count = default_runtime.device_count
pool = default_runtime.pool
set_budget = default_runtime.set_budget
stats = default_runtime.stats
trace = default_runtime.trace
trim = default_runtime.trim

__all__ = [
    "ArrayPlan",
    "Block",
    "Budget",
    "Checkpoint",
    "DoesNotFitError",
    "FilePlan",
    "Form",
    "Placement",
    "Plan",
    "Pool",
    "Runtime",
    "Session",
    "Stats",
    "Stream",
    "Variable",
    "__version__",
    "budget",
    "convert_snapshot",
    "create_pool",
    "default_runtime",
    "device_count",
    "get_include",
    "get_library_dir",
    "plan",
    "pool",
    "replay",
    "set_budget",
    "stats",
    "trace",
    "trim",
    "verify",
]

_ADAPTORS = ("cupy", "numpy", "onnxruntime", "torch")

# A program that only allocates does not pay for importing the rest.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in _ADAPTORS:
            return importlib.import_module(f".{name}", __name__)
        if name in __all__:
            for source in ("._command", "._plan", "._snapshot"):
                names = vars(importlib.import_module(source, __name__))
                if name in names:
                    return globals().setdefault(name, names[name])
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_ADAPTORS]
