"""For compare.py: a sentence encoder that serves one large request, and then small ones.

perf/frameworks/run onnxruntime perf/frameworks/onnxruntime_workloads.py --steps 30
"""

import atexit
import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download

from perf.frameworks.worker import status_bytes

MODEL = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")


def install() -> None:
    import tensorstow.onnxruntime

    tensorstow.onnxruntime.install()


def request(batch: int, tokens: int) -> dict[str, Any]:
    ids = np.random.default_rng(0).integers(1000, 30000, (batch, tokens))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": ids * 0}


def report_final_memory(_kept_alive: object) -> None:
    print(*sys.argv[2:], f"ends with {status_bytes('VmRSS') >> 20} MiB resident", file=sys.stderr)


def after_one_large_request(arena: bool) -> Callable[[], object]:
    options = onnxruntime.SessionOptions()
    options.enable_cpu_mem_arena = arena
    # Spinning threads would slow the process whose turn is next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(MODEL, options)
    session.run(None, request(32, 512))
    atexit.register(report_final_memory, session)
    return functools.partial(session.run, None, request(4, 128))


WORKLOADS = {
    "arena": functools.partial(after_one_large_request, arena=True),
    # Only without its arena does ONNX Runtime call malloc for each tensor.
    "no_arena": functools.partial(after_one_large_request, arena=False),
}
