"""Holds checkpoints to the `safetensors` package, and conversions to NumPy's bits."""

import itertools
import json
import resource
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

from perf.weights.probe import DTYPES, Conversion, Probe, read_tensors

COMMAND = Path(sys.argv[1]).absolute()
PROBE = Probe(Path(sys.argv[2]))
BITS = {
    4: "F4",
    6: "F6_E2M3 F6_E3M2",
    8: "BOOL U8 I8 F8_E5M2 F8_E4M3 F8_E8M0 F8_E4M3FNUZ F8_E5M2FNUZ",
    16: "I16 U16 F16 BF16",
    32: "I32 U32 F32",
    64: "C64 F64 I64 U64",
}


class Checkpoints(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.file = self.folder / "in.safetensors"
        self.arrays = {
            "matrix": np.random.default_rng(0).random((1500, 1100), np.float32),
            'é "quoted"\n\x1b[2J': np.arange(7, dtype=np.int8),
            "scalar": np.array(2.5),
            "empty": np.zeros((3, 0), np.float16),
            "": np.array([True, False]),
        }
        save_file(self.arrays, self.file, {"format": "np", "é": "\\"})

    def weights(self, *arguments, code=0):
        command = [COMMAND, "weights", *arguments]
        result = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(result.returncode, code, result.stderr)
        return json.loads(result.stdout) if "--json" in arguments else result.stdout + result.stderr

    def test_round_trip(self):
        for backend in ("host", "simulated"):
            report = self.weights(self.file, "--backend", backend, "--output", "out", "--json")
            self.assertEqual(report["tensors"], 5)
            self.assertEqual(report["bytes"], sum(a.nbytes for a in self.arrays.values()))
            self.assertGreater(report["seconds"], 0)
            self.assertEqual(read_tensors(self.folder / "out"), read_tensors(self.file))
            with safe_open(self.folder / "out", "numpy") as file:
                self.assertEqual(file.metadata(), {"format": "np", "é": "\\"})

    def test_every_dtype_at_odd_offsets(self):
        header, end = {"odd": {"dtype": "U8", "shape": [3], "data_offsets": [0, 3]}}, 3
        for bits, names in BITS.items():
            for name in names.split():
                span = [end, end := end + 3 * bits]
                header[name] = {"dtype": name, "shape": [3, 8], "data_offsets": span}
        text = json.dumps(header).encode()
        data = np.random.default_rng(1).bytes(end)
        self.file.write_bytes(struct.pack("<Q", len(text)) + text + data)
        self.weights(self.file, "--output", "out")
        self.assertEqual(read_tensors(self.folder / "out"), read_tensors(self.file))

    def test_shards(self):
        self.weights(self.file, "--output", "shards/", "--shard-size", "1KiB")
        index = json.loads((self.folder / "shards/model.safetensors.index.json").read_text())
        for name, tensor in read_tensors(self.file).items():
            shard = self.folder / "shards" / index["weight_map"][name]
            self.assertEqual(read_tensors(shard)[name], tensor)
        report = self.weights("shards", "--json")
        self.assertEqual((report["files"], report["bytes"]), (3, index["metadata"]["total_size"]))

    def test_more_shards_than_the_soft_limit_on_files(self):
        save_file({str(i): np.int8([i]) for i in range(40)}, self.file)
        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        self.addCleanup(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, limits[1]))
        self.weights(self.file, "--output", "shards/", "--shard-size", "1")
        self.assertEqual(self.weights("shards", "--json")["files"], 40)

    def test_a_bad_output_is_refused_before_the_load(self):
        refusal = self.weights(self.file, "--output", "shards", "--shard-size", "1KiB", code=2)
        self.assertIn("--shard-size needs", refusal)
        self.assertIn("no/out: No such", self.weights("absent", "--output", "no/out", code=2))
        self.assertEqual(list(self.folder.iterdir()), [self.file])

    def test_reports(self):
        listing = self.weights(self.file, "--list")
        self.assertIn("matrix  F32[1500, 1100]", listing)
        self.assertNotIn("\x1b", listing)
        self.assertIn("variable budget", self.weights(self.file, "--budget", "1MiB", code=1))
        self.file.write_bytes(self.file.read_bytes()[:-1])
        self.assertIn("in.safetensors: the file is cut short", self.weights(self.file, code=2))
        self.assertIn("absent: No such file", self.weights("absent", code=2))


class Conversions(unittest.TestCase):
    def check(self, conversion, array):
        ours, theirs = conversion.output(array), conversion.output(array)
        PROBE.convert(conversion, array, ours)
        conversion.with_numpy(array, theirs)
        bits = f"u{ours.itemsize}"
        np.testing.assert_array_equal(ours.view(bits), theirs.view(bits), str(conversion))

    def test_casts(self):
        halves = np.arange(1 << 16, dtype=np.uint16)
        # Both sides of every tie, under every sign, exponent and leading digits.
        lows = [(tie << 12) + step for tie in range(16) for step in (0, 1, 0xFFF)]
        singles = (halves.astype(np.uint32)[:, None] << 16 | np.uint32(lows)).ravel()
        for source, target in itertools.permutations(["F32", "F16", "BF16"], 2):
            array = (singles if source == "F32" else halves).view(DTYPES[source])
            self.check(Conversion(source, array.shape, to_dtype=target), array)

    def test_layouts_and_transposes(self):
        random = np.random.default_rng(2)
        for dtype, shape in itertools.product(DTYPES, [(2, 37, 5, 9), (3, 3, 40, 33)]):
            array = random.integers(1, 200, shape).astype(DTYPES[dtype])
            for axes in itertools.permutations(range(4)):
                self.check(Conversion(dtype, shape, to_axes=axes), array)
            targets = ["NCHW", "NHWC", "NCHW8c", "NCHW16c"]
            for source, target in itertools.product(["NCHW", "NHWC"], targets):
                self.check(Conversion(dtype, shape, source, to_layout=target), array)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
