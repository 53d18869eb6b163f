"""Makes PyTorch take its CPU, pinned and CUDA tensors from Tensorstow."""

import ctypes
import os
import threading
from typing import Any

import torch

from .._runtime import default_runtime, has_cuda_driver
from . import _build

__all__ = ["install"]

_lock = threading.Lock()
_installed: set[str] = set()


def install(*, cuda: bool | None = None) -> None:
    """Takes over PyTorch's allocators for the rest of the process. A second call does no harm.

    Call it before the first use of CUDA, and while no other thread uses PyTorch. CPU tensors that
    exist already stay where they are. The first call for each version of PyTorch compiles a small
    adaptor with the C++ compiler on the PATH, or that in CXX.

    Args:
        cuda: Whether to take over CUDA and pinned tensors too. By default it does if PyTorch
            was built for a GPU and the machine has the driver.

    Raises:
        RuntimeError: If an adaptor cannot be built, or CUDA cannot be taken over.
    """
    with _lock:
        # Whatever can be refused comes first, so that a failed call changes nothing.
        adaptors = {}
        if "cuda" not in _installed and (_has_gpu_driver() if cuda is None else cuda):
            _check_cuda()
            adaptors["cuda"] = _build.load_cuda()
        if "cpu" not in _installed:
            adaptors["cpu"] = _build.load_cpu()
        for name, library in adaptors.items():
            entry = library[f"tensorstow_install_{name}"]
            entry.restype = ctypes.c_char_p
            if error := entry():
                raise RuntimeError(f"Tensorstow cannot take over {name} tensors: {error.decode()}")
            _installed.add(name)
            if name == "cpu":
                _take_over_storages(library)
            else:
                torch.cuda._lazy_call(default_runtime._start_gpus)


def _take_over_storages(library: ctypes.CDLL) -> None:
    """A storage made in Python, as by deepcopy and pickle, ignores the current CPU allocator."""
    library.tensorstow_cpu_allocator.restype = ctypes.c_void_p
    allocator = library.tensorstow_cpu_allocator()
    plain_new = torch.UntypedStorage.__new__

    def new(cls: type, *args: Any, **options: Any) -> Any:
        device = options.get("device")
        if options.keys() <= {"device"} and (device is None or str(device) == "cpu"):
            options = {"allocator": allocator}
        return plain_new(cls, *args, **options)

    torch.UntypedStorage.__new__ = staticmethod(new)


def _has_gpu_driver() -> bool:
    """Unlike torch.cuda.is_available, it leaves CUDA usable in a forked child."""
    if torch.version.cuda is None:
        return bool(torch.version.hip) and os.access("/dev/kfd", os.F_OK)
    return has_cuda_driver()


def _is_set(variable: str) -> bool:
    return os.environ.get(variable, "").lower() not in ("", "0", "n", "no", "f", "false")


def _check_cuda() -> None:
    if torch.version.cuda is None:
        cause = f"PyTorch {torch.__version__} was not built for NVIDIA's CUDA"
    elif torch.__version__ < (2, 11):
        cause = f"it needs PyTorch 2.11 or later, and this is {torch.__version__}"
    elif torch.cuda.is_initialized():
        cause = "PyTorch has initialised CUDA already, so call install() earlier"
    elif _is_set("PYTORCH_NO_CUDA_MEMORY_CACHING"):
        cause = "PYTORCH_NO_CUDA_MEMORY_CACHING asks for no pool"
    elif any(
        _is_set(f"{prefix}NCCL_USE_TENSOR_REGISTER_ALLOCATOR_HOOK") for prefix in ("", "TORCH_")
    ):
        cause = "NCCL's allocator hook would register pages that later move"
    else:
        return
    raise RuntimeError(
        f"Tensorstow cannot take over CUDA tensors: {cause}. "
        "install(cuda=False), or run --host-only, takes over CPU tensors alone."
    )
