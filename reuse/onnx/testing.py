"""What the tests against ONNX Runtime share. Their first argument is the `tensorstow` command."""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

import onnx

COMMAND = sys.argv.pop(1)


def plan(path: Path, *flags: str) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "plan.json"
        subprocess.check_output([COMMAND, "plan", path, "--output", output, *flags])
        return json.loads(output.read_text())


class PlanTest(unittest.TestCase):
    def save(self, model: onnx.ModelProto) -> Path:
        path = Path(self.enterContext(tempfile.TemporaryDirectory())) / "model.onnx"
        onnx.save(model, path)
        return path
