"""Checks planned sizes against the results of ONNX's own operator test cases.

Usage: onnx_conformance.py TENSORSTOW

Each case's small inputs become initializers, as they are in real models. A size must be
exact, or an upper bound where it depends on data; a refusal is listed, but is no failure.
"""

import collections
import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

MAX_CONSTANT_ELEMENTS = 16


def as_tensor(value: Any, name: str) -> onnx.TensorProto | None:
    if isinstance(value, np.ndarray | np.generic):
        return numpy_helper.from_array(np.asarray(value), name)
    if not isinstance(value, onnx.TensorProto):
        return None
    value.name = name
    return value


def stored_bytes(tensor: onnx.TensorProto) -> int:
    return len(numpy_helper.from_array(numpy_helper.to_array(tensor)).raw_data)


def judge(command: str, case: Any, folder: Path) -> tuple[str, str]:
    graph = case.model.graph
    inputs, outputs = case.data_sets[0]
    for declared, value in zip(graph.input, inputs, strict=True):
        tensor = as_tensor(value, declared.name)
        if tensor is not None and np.prod(tensor.dims) <= MAX_CONSTANT_ELEMENTS:
            graph.initializer.append(tensor)
    for declared in graph.output:
        declared.ClearField("type")
    model, plan = folder / "model.onnx", folder / "plan.json"
    onnx.save(case.model, model)
    run = subprocess.run(
        [command, "plan", model, "--dim=*=max", "--output", plan], capture_output=True, text=True
    )
    if run.returncode != 0:
        return "refused" if run.returncode == 2 else "WRONG", run.stderr.strip()[-200:]
    sizes = {entry["name"]: entry["size"] for entry in json.loads(plan.read_text())["tensors"]}
    verdict = ("exact", "")
    for declared, value in zip(graph.output, outputs, strict=True):
        tensor = as_tensor(value, declared.name)
        if tensor is None or sizes[declared.name] == stored_bytes(tensor):
            continue
        detail = f"{declared.name}: {sizes[declared.name]} for {stored_bytes(tensor)}"
        if sizes[declared.name] < stored_bytes(tensor):
            return "WRONG", detail
        verdict = ("above", detail)
    return verdict


def main() -> None:
    counts: collections.Counter[str] = collections.Counter()
    with warnings.catch_warnings(action="ignore"), tempfile.TemporaryDirectory() as folder:
        for case in collect_testcases():
            verdict, detail = judge(sys.argv[1], case, Path(folder))
            counts[verdict] += 1
            if verdict != "exact":
                print(verdict, case.name, detail)
    print(dict(counts))
    sys.exit(counts["WRONG"] > 0)


if __name__ == "__main__":
    main()
