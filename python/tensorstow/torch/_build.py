"""Compiles an adaptor against the installed PyTorch, once, and loads it."""

import ctypes
import fcntl
import hashlib
import os
import shlex
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch

from .._paths import get_include, get_library_dir

_SOURCES = Path(__file__).resolve().parent
_TORCH = Path(torch.__file__).resolve().parent


def load_cpu() -> ctypes.CDLL:
    return _load("cpu", ["cpu_allocator.cc"], ["-lc10"])


def load_cuda() -> ctypes.CDLL:
    sources = ["stream_allocator.cc", "private_pools.cc", "cuda_ledger.cc", "cuda_allocator.cc"]
    flags = [f"-isystem{folder}" for folder in _cuda_includes()]
    flags += ["-lc10", "-lc10_cuda", "-ltorch_cpu"]
    flags += map(str, _loaded("libcudart"))
    return _load("cuda", [*sources, "pinned_allocator.cc"], flags)


def _loaded(stem: str) -> list[Path]:
    """The first library in this process whose name begins with `stem`, if there is one."""
    lines = Path("/proc/self/maps").read_text(errors="surrogateescape").splitlines()
    files = {Path(line.split(maxsplit=5)[-1]) for line in lines if stem in line}
    # Other frameworks bring their own, so the one of PyTorch's version comes first.
    major = f".so.{(torch.version.cuda or '').partition('.')[0]}"
    named = [file for file in files if file.name.startswith(stem)]
    return sorted(named, key=lambda file: (major not in file.name, file))[:1]


def _cuda_includes() -> list[Path]:
    """NVIDIA's runtime wheel lacks the folder crt/, which Triton's wheel and a toolkit have."""

    def candidates() -> Iterator[Path]:
        for library in _loaded("libcudart"):
            yield library.parent.parent / "include"
        yield _TORCH.parent / "triton/backends/nvidia/include"
        yield Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "include"
        yield Path("/usr/include")

    folders = []
    for header in "cuda_runtime_api.h", "crt/host_defines.h":
        folder = next((folder for folder in candidates() if (folder / header).exists()), None)
        if folder is None:
            raise RuntimeError(
                f"Tensorstow needs CUDA's header {header} to take over CUDA tensors. Set CUDA_HOME "
                "to a CUDA toolkit, or use install(cuda=False) or run --host-only."
            )
        # Naming the compiler's own folder would break its order of search.
        if folder != Path("/usr/include"):
            folders.append(folder)
    return folders


def _compiler() -> list[str]:
    named = shlex.split(os.environ.get("CXX", ""))
    for command in [named] if named else [["c++"], ["g++"], ["clang++"]]:
        if shutil.which(command[0]):
            return command
    cause = f"CXX names {named[0]}, which is not a program" if named else "none is on the PATH"
    raise RuntimeError(
        f"Tensorstow needs a C++20 compiler, once, to build its adaptor for PyTorch "
        f"{torch.__version__}, but {cause}. Install g++ 12 or later, or set CXX."
    )


def _cache() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    folder = Path(home, "tensorstow", "torch_adaptors")
    if folder.is_absolute():
        try:
            folder.mkdir(parents=True, exist_ok=True)
            return folder
        except OSError:
            pass
    # Containers often have no home to write in. Code is loaded from here, so it must be private.
    folder = Path(tempfile.gettempdir(), f"tensorstow-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077 or not stat.S_ISDIR(status.st_mode):
        raise RuntimeError(f"{folder} is not private. Set XDG_CACHE_HOME to a folder of your own.")
    return folder


def _load(name: str, sources: Sequence[str], further: Sequence[str]) -> ctypes.CDLL:
    flags = ["-std=c++20", "-O2", "-DNDEBUG", "-fPIC", "-shared", "-fvisibility=hidden"]
    flags.append(f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}")
    # Paths stay out of the key, so that environments with equal contents share an adaptor.
    key = hashlib.sha256(repr((torch.version.git_version, torch.version.cuda, flags)).encode())
    headers = [*_SOURCES.glob("*.h"), *Path(get_include()).rglob("*.h")]
    for file in [*sorted(headers), *(_SOURCES / source for source in sources), Path(__file__)]:
        key.update(hashlib.sha256(file.read_bytes()).digest())
    library = _cache() / f"{name}-{torch.__version__}-{key.hexdigest()[:16]}.so"
    if not library.exists():
        flags += [f"-I{_SOURCES}", f"-I{get_include()}", f"-isystem{_TORCH / 'include'}"]
        flags += [f"-L{get_library_dir()}", f"-L{_TORCH / 'lib'}", "-ltensorstow", *further]
        _build(library, sources, flags)
    # The adaptor has no search path: it binds to the libraries that are loaded already.
    ctypes.CDLL(str(Path(get_library_dir(), "libtensorstow.so")))
    return ctypes.CDLL(str(library))


def _build(library: Path, sources: Sequence[str], flags: Sequence[str]) -> None:
    compiler = _compiler()
    # The ranks of a job start together, and one builds for all.
    with library.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if library.exists():
            return
        with tempfile.TemporaryDirectory(dir=library.parent) as work:
            # One unit, because reading PyTorch's headers is most of the time.
            unit, output = Path(work, "adaptor.cc"), Path(work, library.name)
            unit.write_text("".join(f'#include "{source}"\n' for source in sources))
            command = [*compiler, str(unit), "-o", str(output), *flags]
            result = subprocess.run(command, capture_output=True, text=True, errors="replace")
            if result.returncode != 0:
                raise RuntimeError(
                    f"Tensorstow could not build its adaptor for PyTorch {torch.__version__}:\n"
                    f"{shlex.join(command)}\n{result.stderr[:4000]}"
                )
            output.replace(library)
