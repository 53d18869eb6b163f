"""CPU tensors, with the real PyTorch. Run as a script, this file is the program under test."""

import copy
import hashlib
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest


def train_and_infer():
    """A digest of every weight and output."""
    import torch
    from torch import nn

    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv2d(3, 16, 3),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(8),
        nn.Flatten(2),
        nn.TransformerEncoderLayer(64, 4, 128, batch_first=True),
    )
    data = torch.utils.data.DataLoader(
        torch.randn(24, 3, 96, 96), 8, True, num_workers=2, multiprocessing_context="fork"
    )
    for batch in data:
        model(batch).square().mean().backward()
        with torch.no_grad():
            for weight in model.parameters():
                weight -= 0.1 * weight.grad
    with torch.inference_mode():
        outputs = [model.eval()(torch.randn(2, 3, size, size)) for size in (17, 300, 64)]
    tensors = [*model.state_dict().values(), *outputs]
    return hashlib.sha256(b"".join(tensor.numpy().tobytes() for tensor in tensors)).hexdigest()


def without():
    print(train_and_infer())


def tensorstow_first():
    import tensorstow

    tensorstow.torch.install()
    tensorstow.torch.install()
    print(train_and_infer())
    assert tensorstow.stats().peak_live_bytes > 10 << 20


def torch_first():
    import torch

    old = torch.arange(1000.0)
    opaque = old.to_mkldnn()
    import tensorstow.torch

    tensorstow.torch.install()
    print(train_and_infer())
    assert old.resize_(5000)[:1000].equal(opaque.to_dense())
    del old, opaque

    before = tensorstow.stats().live_bytes
    with torch.profiler.profile(profile_memory=True) as profile:
        kept = torch.empty(1 << 20)
    assert tensorstow.stats().live_bytes - before == kept.nbytes
    assert max(event.cpu_memory_usage for event in profile.events()) == kept.nbytes
    assert torch.empty(0).data_ptr() == 0
    assert torch.empty(3).data_ptr() % 64 == 0
    with pytest.raises(torch.OutOfMemoryError, match=r"can't allocate memory.*Tensorstow"):
        torch.empty(1 << 60)
    torch.kept_until_exit = kept
    copies_are_in_the_pool(kept.fill_(3))
    variables_take_the_values_of_views()


def copies_are_in_the_pool(tensor):
    import tensorstow
    import torch

    for clone in copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value)):
        before = tensorstow.stats().live_bytes
        twin = clone(tensor)
        assert tensorstow.stats().live_bytes - before == tensor.nbytes and twin.equal(tensor)
        del twin
    assert torch.UntypedStorage([1, 2]).tolist() == [1, 2] and len(torch.UntypedStorage()) == 0
    assert torch.UntypedStorage(8, device="meta").device.type == "meta"


def variables_take_the_values_of_views():
    import tensorstow
    import torch

    session = tensorstow.Session()
    conjugate = torch.tensor([1 + 2j]).conj()
    for view, value in (conjugate, 1 - 2j), (conjugate.imag, -2):
        variable = session.put("v", view)
        assert torch.from_dlpack(variable).item() == value
        variable.write(view)
        assert torch.from_dlpack(variable).item() == value
        with pytest.raises(ValueError, match="conjugated or negated"):
            session.bind("bound", view)


def without_a_compiler():
    import tensorstow.torch

    with pytest.raises(RuntimeError, match=r"C\+\+20 compiler.*none is on the PATH"):
        tensorstow.torch.install()


def test_results_are_bit_identical_in_either_order_of_imports(python):
    # Both find the cache empty, and want to build at once.
    with ThreadPoolExecutor() as threads:
        runs = [threads.submit(python, __file__, how) for how in ("torch_first", "without")]
        runs.append(threads.submit(python, __file__, "tensorstow_first"))
    digests = {run.result().strip() for run in runs}
    assert len(digests) == 1 and len(digests.pop()) == 64
    python("-c", "import tensorstow.torch; tensorstow.torch.install()", PATH="", CXX="")


def test_a_missing_compiler_is_named(python, tmp_path):
    python(__file__, "without_a_compiler", PATH="", CXX="", XDG_CACHE_HOME=str(tmp_path))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
