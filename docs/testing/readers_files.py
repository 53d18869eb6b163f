"""Fills a folder with the files that the manual takes its reader to have.

Usage: python -m docs.testing.readers_files FOLDER
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import onnx
import tensorstow

from reuse.onnx.execute_plan import load_model


def main(folder: Path) -> None:
    onnx.save(load_model(Path("reuse/onnx/testdata/mobilenet_v2.onnx")), folder / "model.onnx")
    with tensorstow.Session("cpu") as session:
        session["fc.weight"] = np.ones((256, 256), np.float32)
        session["fc.bias"] = np.ones(256, np.float32)
        session.save(folder / "model.safetensors")

    (folder / "package").mkdir()
    for script in ("train.py", "package/module.py"):
        (folder / script).write_text("import numpy\nnumpy.ones(1 << 20)\n")

    block = {"addr": 1 << 30, "size": 1 << 20, "stream": 0}
    events = [block | {"action": action} for action in ("alloc", "free_completed")]
    snapshot = {"segments": [], "device_traces": [events]}
    (folder / "snapshot.pickle").write_bytes(pickle.dumps(snapshot))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
