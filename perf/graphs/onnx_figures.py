"""Plans a folder of ONNX graphs, and compares sizes and arenas with recorded ones.

Usage: onnx_figures.py TENSORSTOW DATA_FOLDER [PLAN_FLAG...]

DATA_FOLDER holds baselines/onnx.tsv and, anywhere below it, NAME.onnx beside
shapes/NAME.json, which has the dimensions to use and the shapes of a real run.
"""

import csv
import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

ITEM_BYTES = {"float32": 4, "int64": 8, "int32": 4, "bool": 1, "float64": 8, "float16": 2}
# The recorded run of the Loop made 20 trips.
EXTRA_DIMS = {"decoder_loop_if": {"steps": 20}}
# ONNX Runtime's pattern leaves out subgraphs, and is inflated by a transposed weight.
NOT_COMPARABLE = {"decoder_loop_if", "gpt2_past"}


def measure(command: str, model: Path, flags: list[str]) -> dict[str, Any]:
    oracle = json.loads((model.parent / "shapes" / f"{model.stem}.json").read_text())
    dims = [f"--dim={k}={n}" for k, n in (oracle["dims"] | EXTRA_DIMS.get(model.stem, {})).items()]
    with tempfile.TemporaryDirectory() as folder:
        plan = Path(folder) / "plan.json"
        start = time.perf_counter()
        report = subprocess.check_output(
            [command, "plan", model, "--json", "--output", plan, *dims, *flags]
        )
        seconds = time.perf_counter() - start
        subprocess.check_output([command, "verify", model, plan, *dims])
        sizes = {t["name"]: t["size"] for t in json.loads(plan.read_text())["tensors"]}
    wrong = [
        name
        for name, (dtype, shape) in oracle["tensors"].items()
        if sizes.get(name) != ITEM_BYTES[dtype] * math.prod(shape)
    ]
    return {**json.loads(report), "seconds": seconds, "wrong": wrong}


def main() -> None:
    command, data = sys.argv[1], Path(sys.argv[2])
    ratios = []
    print(f"{'graph':22} {'arena':>11} {'bound':>11} in-place/ours ORT/ours seconds wrong sizes")
    with (data / "baselines" / "onnx.tsv").open() as table:
        for row in csv.DictReader(table, delimiter="\t"):
            name = row["graph"]
            result = measure(command, next(data.rglob(f"{name}.onnx")), sys.argv[3:])
            arena = result["arena_bytes"]
            ratio = int(row["ort_pattern_optimised"] or 0) / arena
            if ratio and name not in NOT_COMPARABLE:
                ratios.append(ratio)
            print(
                f"{name:22} {arena:11} {result['lower_bound_bytes']:11}"
                f" {int(row['max_load_in_place']) / arena:13.3f} {ratio or math.nan:8.2f}"
                f" {result['seconds']:7.3f} {len(result['wrong'])}",
                *result["wrong"][:3],
            )
    print(f"ONNX Runtime's pattern over our arena: {statistics.geometric_mean(ratios):.3f}")


if __name__ == "__main__":
    main()
