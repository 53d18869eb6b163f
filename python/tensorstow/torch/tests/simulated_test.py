"""The CUDA adaptor, compiled against PyTorch's CUDA build and run on the simulated driver."""

import csv
import os
from pathlib import Path

import pytest
import tensorstow


@pytest.fixture
def preload():
    return str(Path(os.environ["SIMULATED_CUDA"]).resolve())


def test_what_the_gpu_check_tests(python, preload):
    tests = "tools/gpu_check/torch_test.py"
    flags = ["-p", "no:cacheprovider", "--import-mode=importlib", "--capture=sys"]
    print(python("-m", "pytest", *flags, tests, LD_PRELOAD=preload))


def test_a_late_install_is_refused_and_changes_nothing(python, preload):
    script = """if True:
        import pytest, torch, tensorstow.torch
        torch.cuda.init()
        with pytest.raises(RuntimeError, match="initialised CUDA already"):
            tensorstow.torch.install()
        kept = torch.empty(1000)
        assert tensorstow.stats().live_bytes == 0
        tensorstow.torch.install(cuda=False)
        kept = torch.empty(1000)
        assert tensorstow.stats().live_bytes >= 4000
        assert torch.cuda.get_allocator_backend() == "native"
    """
    python("-c", script, LD_PRELOAD=preload)


def test_the_configured_fraction_holds_and_tensors_outlive_the_interpreter(python, preload):
    script = """if True:
        import ctypes, pytest, torch, tensorstow.torch
        tensorstow.torch.install()
        with pytest.raises(torch.OutOfMemoryError):
            torch.empty(600 << 20, dtype=torch.uint8, device="cuda")
        kept = [torch.empty(9, device="cuda"), torch.empty(9, pin_memory=True)]
        leaked = torch.empty(9, device="cuda")
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(leaked))
    """
    setting = "per_process_memory_fraction:0.5"
    python("-c", script, LD_PRELOAD=preload, PYTORCH_CUDA_ALLOC_CONF=setting)


def test_run_applies_a_budget_and_a_trace_when_the_script_starts_cuda(python, preload, tmp_path):
    script = """if True:
        import pytest, torch, tensorstow
        assert len(tensorstow.default_runtime._deferred) == 2
        kept = torch.empty(8 << 20, dtype=torch.uint8, device="cuda")
        with pytest.raises(torch.OutOfMemoryError, match="budget"):
            torch.empty(60 << 20, dtype=torch.uint8, device="cuda")
    """
    (tmp_path / "script.py").write_text(script)
    flags = ["--device=cuda:0", "--budget=64MiB", f"--trace={tmp_path}/t.csv"]
    python("-m", "tensorstow", "run", *flags, str(tmp_path / "script.py"), LD_PRELOAD=preload)
    rows = csv.DictReader((tmp_path / "t.csv").read_text().splitlines())
    assert [int(row["size"]) for row in rows] == [8 << 20]


def test_a_snapshot_that_pytorch_wrote_converts(python, preload, tmp_path):
    script = """if True:
        import sys, torch, tensorstow.torch
        tensorstow.torch.install()
        older = torch.empty(1000, dtype=torch.uint8, device="cuda")
        torch.cuda.memory._record_memory_history(stacks="python")
        for size in 5000, 3000:
            torch.empty(size, dtype=torch.uint8, device="cuda")
        torch.cuda.memory._dump_snapshot(sys.argv[1])
        assert tensorstow.convert_snapshot(*sys.argv[1:]) == 3
    """
    python("-c", script, f"{tmp_path}/s.pickle", f"{tmp_path}/t.csv", LD_PRELOAD=preload)
    assert tensorstow.replay(tmp_path / "t.csv")["peak_live_bytes"] == 6000
