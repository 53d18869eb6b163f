import pytest
import tensorstow

RUN = ("-m", "tensorstow", "run")
SURROUNDINGS = """
    import atexit, sys
    def show():
        main = sys.modules["__main__"]
        print(sys.argv, sys.path, __name__, __package__)
        print(main.show is show, __spec__ and __spec__.name, type(__loader__))
    atexit.register(show)
    print(__file__, sorted(globals()))
"""


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (("script.py", "--budget", "-m", "--", "-h"), SURROUNDINGS),
        (("script.py", "--", "x"), SURROUNDINGS),
        (("-m", "script", "--trace", "--", "x"), SURROUNDINGS),
        (("folder", "x"), SURROUNDINGS),
        (("script.py",), "import sys; sys.exit(7)"),
        (("script.py",), "def f(): 1 / 0\nf()"),
        (("-m", "script"), "def f(): 1 / 0\nf()"),
        (("script.py",), "def f(:"),
        (("script.py",), "raise KeyboardInterrupt"),
        (("script.py",), "import cupy"),
        (("-m", "missing"), ""),
    ],
)
def test_a_script_cannot_tell(python, tmp_path, arguments, code):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/__main__.py").symlink_to("../script.py")
    plain = python(*arguments, code=code, check=False)
    ours = python(*RUN, "--budget=1GiB", *arguments, check=False)
    assert (ours.returncode, ours.stdout, ours.stderr) == (
        plain.returncode,
        plain.stdout,
        plain.stderr,
    )


def test_a_trace_and_a_page_outlast_threads_forks_and_a_failure(python, tmp_path):
    code = """
        import os, sys, threading
        assert "numpy" not in sys.modules
        import numpy as np
        os.chdir("/")
        if os.fork() == 0:
            np.empty(1 << 28, np.uint8)
            sys.exit()
        os.wait()
        threading.Timer(0.1, np.empty, [1 << 24, np.uint8]).start()
        sys.exit(3)
    """
    flags = ("--trace", "t.csv", "--html", "t.html")
    done = python("-W", "ignore", *RUN, *flags, "script.py", code=code, check=False)
    assert (done.returncode, done.stderr) == (3, "")
    assert tensorstow.replay(tmp_path / "t.csv")["peak_live_bytes"] >> 24 == 1
    assert "<html" in (tmp_path / "t.html").read_text()


@pytest.mark.parametrize(("status", "expected"), [(0, 2), (7, 7)])
def test_a_lost_trace_is_a_failure(python, tmp_path, status, expected):
    (tmp_path / "out").mkdir()
    code = f"import os; os.rmdir('out'); log = open('log', 'w'); log.write('x'); exit({status})"
    done = python(*RUN, "--trace=out/t.csv", "script.py", code=code, check=False)
    assert done.returncode == expected and "out/t.csv" in done.stderr
    assert (tmp_path / "log").read_text() == "x"


def test_a_page_of_nothing(python, tmp_path):
    python(*RUN, "--html=t.html", "script.py", code="")
    assert (tmp_path / "t.html").exists()


def test_a_refusal_is_explained(python):
    code = "import numpy; numpy.ones(1 << 24)"
    done = python(*RUN, "--budget", "16MiB", "script.py", code=code, check=False)
    assert done.returncode == 1 and "MemoryError" in done.stderr and "budget" in done.stderr


def test_workers_use_the_pool(python):
    code = """
        import multiprocessing, numpy as np
        at_import = np.empty(1 << 20)
        def work():
            import tensorstow
            return tensorstow.stats().live_bytes >> 23, tensorstow.budget().limit
        if __name__ == "__main__":
            for method in "fork", "spawn", "forkserver":
                with multiprocessing.get_context(method).Pool(1) as workers:
                    assert workers.apply(work) == (1, 1 << 30), method
    """
    python("-W", "ignore", *RUN, "--budget=1GiB", "script.py", code=code)


@pytest.mark.parametrize("first", ["torch", "tensorstow.torch"])
def test_an_adaptor_is_installed_once_whichever_is_imported_first(python, tmp_path, first):
    (tmp_path / "torch.py").write_text("calls = []")
    (tmp_path / "fake").mkdir()
    (tmp_path / "fake/torch.py").write_text("import torch\ndef install(): torch.calls.append(1)")
    code = f"""
        import importlib.util, tensorstow
        tensorstow.__path__.insert(0, "fake")
        assert importlib.util.find_spec("torch").loader.get_filename("torch")
        import {first}, torch
        assert torch.calls == [1] and type(torch.__loader__) is type(__loader__)
    """
    python(*RUN, "script.py", code=code)


def test_host_only_leaves_gpus_alone_in_workers_too(python, tmp_path):
    (tmp_path / "cupy.py").write_text("")
    (tmp_path / "torch.py").write_text("")
    (tmp_path / "fake").mkdir()
    (tmp_path / "fake/torch.py").write_text("import torch\ndef install(cuda): torch.cuda = cuda")
    code = """
        import multiprocessing, tensorstow
        tensorstow.__path__.insert(0, "fake")
        def work():
            import cupy, torch
            return torch.cuda
        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as workers:
                assert work() is workers.apply(work) is False
    """
    python(*RUN, "--host-only", "script.py", code=code)


@pytest.mark.parametrize(
    "arguments",
    [
        (),
        ("-m",),
        ("missing.py",),
        ("--budget=lots", "script.py"),
        ("--trace=no/t.csv", "script.py"),
        ("--html=script.py", "script.py"),
        ("--trace=t", "--html=./t", "script.py"),
        ("--device=gpu", "script.py"),
        ("--device=cuda", "--host-only", "script.py"),
        ("--device=cuda", "--budget=lots", "script.py"),
    ],
)
def test_mistakes_are_refused_before_the_script_runs(python, arguments):
    done = python(*RUN, *arguments, code="print('ran')", check=False)
    assert (done.returncode, done.stdout) == (2, "") and "Traceback" not in done.stderr
