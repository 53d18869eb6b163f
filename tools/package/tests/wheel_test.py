"""The wheel and the git URL, in plain virtual environments."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from conftest import MOBILENET_ARENA_BYTES, ROOT, environment, run

MAIN_JOB = f"""
import tensorstow
assert tensorstow.plan("model.onnx", dims={{"batch": 8}}).arena_bytes == {MOBILENET_ARENA_BYTES}
assert tensorstow.plan(lower=[0, 1, 2], upper=[2, 3, 4], size=[100, 80, 100]).arena_bytes == 180
"""

FRAMEWORKS = """
import numpy, onnx.parser, tensorstow.onnxruntime, tensorstow.numpy
tensorstow.numpy.install()
tensorstow.onnxruntime.install()
model = onnx.parser.parse_model('''<ir_version: 10, opset_import: ["": 21]>
    g (float[512,512] x) => (float[512,512] y) { y = MatMul(x, x) }''')
x = torch.ones(512, 512)
[y] = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x.numpy()})
assert numpy.array_equal(y, (x @ x).numpy()) and tensorstow.stats().live_bytes >= y.nbytes
maps = open("/proc/self/maps").read().split()
assert not [file for file in maps if "/tensorstow/lib/" in file and "protobuf" in file]
assert len({file for file in maps if "libstdc++" in file}) == 1
"""


def make_venv(python, folder):
    run(python, "-m", "venv", "--without-pip", folder)
    return folder / "bin/python"


def pip(python, *arguments):
    run(environment("python") / "bin/python", "-m", "pip", "--python", python, "-q", *arguments)


def plan_with(command, **variables):
    output = run(command, "plan", "model.onnx", "--dim=batch=8", "--json", **variables)
    assert json.loads(output)["arena_bytes"] == MOBILENET_ARENA_BYTES


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    pip(shutil.which("python3"), "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def python(wheel, tmp_path_factory):
    """The system's Python, which loads the system's libstdc++."""
    python = make_venv("python3", tmp_path_factory.mktemp("a venv"))
    pip(python, "install", wheel)
    return python


def test_the_command_needs_no_python(python):
    Path("linked").symlink_to(python.with_name("tensorstow"))
    plan_with("./linked", PYTHONHOME="/nowhere")


def test_the_command_runs_a_script_with_its_own_python(python):
    Path("script.py").write_text(
        "import sys, tensorstow; print(sys.prefix, tensorstow.budget()[0])"
    )
    output = run(python.with_name("tensorstow"), "run", "--budget=1KiB", "script.py")
    assert output.strip() == f"{python.parent.parent} 1024"


def test_the_command_under_pips_target_and_from_anywhere(wheel, python):
    pip(python, "install", "--target", "target", wheel)
    plan_with("target/bin/tensorstow", PYTHONHOME="/nowhere")
    moved = shutil.move("target/bin/tensorstow", "./moved")
    plan_with(moved, PATH=f"{python.parent}:{os.environ['PATH']}")


def test_one_version(wheel, python):
    version = run(python, "-c", "import tensorstow; print(tensorstow.__version__)").strip()
    assert wheel.name.startswith(f"tensorstow-{version}-")


def test_python_3_12(wheel, tmp_path):
    python = make_venv(environment("python_abi3") / "bin/python", tmp_path / "venv")
    pip(python, "install", wheel)
    run(python, "-c", MAIN_JOB)


def test_the_oldest_libstdcxx_loaded_first(python):
    oldest = environment("oldest_runtime") / "lib/libstdc++.so.6"
    run(python, "-c", MAIN_JOB, LD_PRELOAD=str(oldest), LD_BIND_NOW="1")


@pytest.mark.parametrize(
    "imports", ["torch, onnxruntime, tensorstow", "tensorstow, onnxruntime, torch"]
)
def test_beside_torch_and_onnxruntime(wheel, python, imports, tmp_path):
    if not run(python, "-V").startswith("Python 3.11."):
        python = make_venv(environment("python") / "bin/python", tmp_path / "venv")
        pip(python, "install", wheel)
    # These hold PyPI's packages, which are large.
    sites = [
        f"{environment(name)}/lib/python3.11/site-packages" for name in ("torch", "onnxruntime")
    ]
    run(python, "-c", f"import {imports}" + MAIN_JOB + FRAMEWORKS, PYTHONPATH=":".join(sites))


@pytest.mark.parametrize("theirs_first", [True, False])
def test_nothing_binds_to_or_from_another_abseil_or_onetbb(python, theirs_first):
    lib = environment("toolchain") / "lib"
    theirs = f"""
for name in ["protobuf", "tbb", "tbbmalloc"]:
    ctypes.CDLL(f"{lib}/lib{{name}}.so", os.RTLD_GLOBAL | os.RTLD_NOW)
"""
    steps = [theirs, "import tensorstow\n"] if theirs_first else ["import tensorstow\n", theirs]
    script = "import ctypes, os, sys; sys.setdlopenflags(os.RTLD_GLOBAL | os.RTLD_NOW)\n"
    run(
        python,
        "-c",
        script + "".join(steps) + MAIN_JOB,
        LD_PRELOAD=str(lib / "libstdc++.so.6"),
        LD_DEBUG="bindings",
        LD_DEBUG_OUTPUT="log",
    )
    log = "".join(file.read_text() for file in Path().glob("log.*"))
    pattern = r"binding file (.+) \[0\] to (.+) \[0\]: .*`.*(?:absl|3tbb|scalable_|3rml).*'"
    sides = {
        tuple("-packages/tensorstow/" in f for f in files) for files in re.findall(pattern, log)
    }
    assert sides == {(True, True), (False, False)}


def test_a_git_url(tmp_path):
    """This installs the last commit."""
    python = make_venv("python3", tmp_path / "venv")
    pip(python, "install", "--no-cache-dir", f"git+{ROOT.as_uri()}")
    run(python, "-c", MAIN_JOB)
    plan_with(python.with_name("tensorstow"))
