import html
import itertools
import os
import pickle
import random
import signal
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import tensorstow

MODEL = Path("reuse/onnx/testdata/mobilenet_v2.onnx")
THREE = {"lower": [0, 1, 2], "upper": [2, 3, 4], "size": [100, 80, 60]}


def random_buffers(seed, count):
    rng = random.Random(seed)
    lower = [rng.randrange(count) for _ in range(count)]
    upper = [time + rng.randrange(1, count // 4) for time in lower]
    return {"lower": lower, "upper": upper, "size": [rng.randrange(1, 10**6) for _ in lower]}


def write_table(path, buffers):
    rows = (",".join(map(str, row)) for row in zip(itertools.count(), *buffers.values()))
    path.write_text("\n".join(["id,lower,upper,size", *rows]))
    return path


@pytest.mark.parametrize("seed", range(5))
def test_live_buffers_never_overlap(seed):
    buffers = random_buffers(seed, 24)
    plan = tensorstow.plan(**buffers, alignment=16, time_limit=0)
    rows = list(zip(*buffers.values(), plan.offsets, strict=True))
    for (lower, upper, size, at), (lower2, upper2, size2, at2) in itertools.combinations(rows, 2):
        assert upper <= lower2 or upper2 <= lower or at + size <= at2 or at2 + size2 <= at
    assert all(at % 16 == 0 for at in plan.offsets)
    assert plan.lower_bound_bytes <= plan.arena_bytes == max(row[2] + row[3] for row in rows)


@pytest.mark.parametrize(
    "form",
    [
        iter,
        np.array,
        lambda values: np.array(values, np.uint8),
        lambda values: np.array(values, ">i8"),
        lambda values: np.repeat(values, 2)[::2],
    ],
)
def test_any_row_of_integers_will_do(form):
    plan = tensorstow.plan(**{name: form(values) for name, values in THREE.items()})
    assert (plan.arena_bytes, plan.optimal) == (180, True)


def test_fixed_offsets_and_no_buffers():
    plan = tensorstow.plan(**THREE, offset=[-1, 7, -1], alignment=np.array([1, 1, 32]))
    assert plan.offsets[1] == 7 and plan.offsets[2] % 32 == 0
    assert tensorstow.plan(lower=[], upper=[], size=[]).arena_bytes == 0


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"size": [1, 2]}, ValueError),
        ({"size": [1, 2, -3]}, ValueError),
        ({"size": np.ones(3)}, TypeError),
        ({"size": np.ones((3, 1), int)}, TypeError),
        ({"size": [1, 2, 1 << 64]}, OverflowError),
        ({"time_limit": float("nan")}, ValueError),
        ({"dims": {}}, TypeError),
    ],
)
def test_bad_arrays(change, error):
    with pytest.raises(error):
        tensorstow.plan(**THREE | change)


def test_a_plan_over_the_capacity_is_an_error(tmp_path):
    table = write_table(tmp_path / "t.csv", THREE)
    for source, arrays in ((table, {}), (None, THREE)):
        with pytest.raises(tensorstow.DoesNotFitError, match=r"^proved") as caught:
            tensorstow.plan(source, **arrays, capacity=179)
        error = pickle.loads(pickle.dumps(caught.value))
        assert error.proved and error.plan.lower_bound_bytes == 180


def test_a_table_with_an_awkward_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = write_table(Path("--a b\udcff.csv"), THREE)
    plan = tensorstow.plan(table, output="-plan.csv", time_limit=1e-9)
    assert tensorstow.verify(table, "-plan.csv") == plan.arena_bytes
    assert tensorstow.plan(table).tensors["1"].size == 80
    with pytest.raises(ValueError, match="invalid"):
        tensorstow.verify(table, "-plan.csv", capacity=100)


def test_a_model(tmp_path):
    plan = tensorstow.plan(MODEL, dims={"batch": 2}, output=tmp_path / "plan.json")
    assert tensorstow.verify(MODEL, tmp_path / "plan.json", dims={"batch": 2}) == plan.arena_bytes
    assert sorted(plan.order) == list(range(plan.report["nodes"]))
    ends = [each.offset + each.size for each in plan.tensors.values() if each.space == "arena"]
    assert max(ends) == plan.arena_bytes
    for bound in (range(1, 3), "<=2"):
        assert tensorstow.plan(MODEL, dims={"batch": bound}).arena_bytes == plan.arena_bytes
    with pytest.raises(ValueError, match="batch"):
        tensorstow.plan(MODEL)
    with pytest.raises(FileNotFoundError):
        tensorstow.plan("missing.onnx")


def test_a_notebook_gets_the_page_in_a_frame(tmp_path):
    table = tmp_path / "t.csv"
    table.write_text('id,lower,upper,size\n"""></iframe><script>",0,1,5\n')
    plan = tensorstow.plan(table)
    opening, page, rest = plan._repr_html_().rsplit('"', 2)
    assert 'sandbox="allow-scripts"' in opening and rest == "></iframe>"
    assert html.unescape(page) == plan.html()


def test_the_page_of_arrays_draws_that_very_plan():
    plan = tensorstow.plan(**THREE, offset=[-1, 987654, -1])
    assert "987654" in plan.html()


@pytest.mark.parametrize("as_file", [False, True])
def test_other_threads_run_and_ctrl_c_ends_the_search(tmp_path, as_file):
    buffers = random_buffers(1, 2000)
    source = write_table(tmp_path / "t.csv", buffers) if as_file else None
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        tensorstow.plan(source, **{} if as_file else buffers, time_limit=100)
    signal.signal(signal.SIGINT, previous)
    assert time.monotonic() - start < 50


@pytest.mark.parametrize("size", [{0: 100, 1: 80}, {100, 80}, None, np.ma.array([1, 2], mask=True)])
def test_sizes_that_are_no_row_are_refused(size):
    with pytest.raises((TypeError, ValueError)):
        tensorstow.plan(lower=[0, 1], upper=[2, 3], size=size)


def test_an_alignment_may_be_an_array_of_no_dimensions():
    plan = tensorstow.plan(lower=[0, 0], upper=[1, 1], size=[1, 1], alignment=np.array(64))
    assert sorted(plan.offsets) == [0, 64]


def test_paths_may_look_like_flags(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "--in.csv").write_text("id,lower,upper,size\na,0,2,100\nb,1,3,80\n")
    assert tensorstow.plan("--in.csv", output="-o.json", threads=True).arena_bytes == 180
    assert tensorstow.verify("--in.csv", "-o.json") == 180


def test_a_missing_dimension_is_asked_for_in_pythons_terms():
    with pytest.raises(ValueError, match=r"give dims=\{'batch': N\}"):
        tensorstow.plan("reuse/onnx/testdata/mobilenet_v2.onnx")


@pytest.mark.parametrize("option", [{"dims": {"n": 1}}, {"keep_order": True}, {"in_place": False}])
def test_a_table_refuses_a_models_options(tmp_path, option):
    (name,) = option
    with pytest.raises(ValueError, match=f": {name} applies only to an ONNX model"):
        tensorstow.plan(write_table(tmp_path / "t.csv", THREE), **option)


def test_an_unknown_argument_is_named():
    with pytest.raises(TypeError, match=r"plan\(\) of a file takes no argument 'offset'"):
        tensorstow.plan(MODEL, offset=[0])
