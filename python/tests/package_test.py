import ast
import subprocess
from pathlib import Path

import tensorstow
from tensorstow import _core

FOLDER = Path(tensorstow.__file__).parent


def test_the_command_runs_from_the_package_alone():
    assert "plan" in subprocess.check_output(
        [FOLDER / "bin/tensorstow", "--help"], env={}, text=True
    )


def test_native_files_are_where_it_says():
    assert Path(tensorstow.get_include(), "tensorstow.h").is_file()
    assert Path(tensorstow.get_library_dir(), "libtensorstow.so").is_file()


def test_every_public_name_exists():
    assert all(hasattr(tensorstow, name) for name in tensorstow.__all__)
    assert not hasattr(tensorstow, "json")


def test_importing_loads_no_framework_and_no_protobuf(python):
    python(
        code="""
        import sys, tensorstow
        tensorstow.plan(lower=[0], upper=[1], size=[1]), tensorstow.numpy, tensorstow.cupy
        assert not {"numpy", "torch", "cupy", "onnxruntime"} & sys.modules.keys()
        assert "protobuf" not in open("/proc/self/maps").read()
        """
    )


def test_the_stub_has_the_extensions_names():
    def public(names):
        return {name for name in names if not name.startswith("_")}

    def declared(node):
        return public(
            each.target.id if isinstance(each, ast.AnnAssign) else getattr(each, "name", "_")
            for each in node.body
        )

    stub = ast.parse((FOLDER / "_core.pyi").read_text())
    assert declared(stub) == public(vars(_core))
    for node in stub.body:
        if isinstance(node, ast.ClassDef):
            assert declared(node) == public(vars(getattr(_core, node.name)))


def test_other_arguments_go_to_the_command(python, tmp_path):
    (tmp_path / "t.csv").write_text("id,lower,upper,size\na,0,1,100\n")
    assert '"arena_bytes"' in python("-m", "tensorstow", "plan", "t.csv", "--json").stdout
    assert python("-m", "tensorstow", "plan", "t.csv", "--capacity=9", check=False).returncode == 1
    assert python("-m", "tensorstow", "nonsense", check=False).returncode == 2
    usage = python("-m", "tensorstow", "--help").stdout
    assert all(name in usage for name in ("replay", "run ", "convert"))
