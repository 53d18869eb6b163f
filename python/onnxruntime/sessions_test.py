"""Real models, with seeded weights, on real sessions."""

import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnx
import onnxruntime
import pytest
import tensorstow
import tensorstow.onnxruntime

EXECUTOR = runpy.run_path("reuse/onnx/execute_plan.py")
DIMS = {
    "mobilenet_v2": {"batch": 2},
    "gpt2_past": {"batch": 2, "seq": 5, "past": 7, "total": 12},
    "decoder_loop_if": {"batch": 2, "seq": 8, "steps": 6},
}


def load(name, **dims):
    model = EXECUTOR["load_model"](Path(f"reuse/onnx/testdata/{name}.onnx"))
    return model, EXECUTOR["make_inputs"](model, DIMS[name] | dims)


def open_session(model, options=None):
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def bits(session, inputs):
    return [output.tobytes() for output in session.run(None, inputs)]


@pytest.fixture(scope="module")
def mobilenet(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "mobilenet.onnx"
    onnx.save(load("mobilenet_v2")[0], path)
    return path


def test_the_cpp_example(mobilenet):
    output = subprocess.check_output(
        ["python/onnxruntime/example", mobilenet, "batch=2"], text=True
    )
    report = dict(line.split(": ") for line in output.splitlines())
    assert report["outputs"] == "identical"
    assert int(report["peak live bytes"]) > mobilenet.stat().st_size


@pytest.mark.parametrize("name", DIMS)
def test_outputs_are_identical_and_all_memory_comes_back(name):
    model, inputs = load(name)
    before = tensorstow.stats()
    expected = bits(open_session(model), inputs)
    assert tensorstow.stats().allocations == before.allocations
    session = open_session(model, tensorstow.onnxruntime.session_options())
    opened = tensorstow.stats().allocations
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(bits, [session] * 3, [inputs] * 3)) == [expected] * 3
    assert tensorstow.stats().allocations > opened
    del session
    assert tensorstow.stats().live_bytes == before.live_bytes


def test_install_keeps_the_callers_options(mobilenet, capfd):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    before = tensorstow.stats().live_bytes
    tensorstow.onnxruntime.install()
    tensorstow.onnxruntime.install()
    try:
        sessions = [onnxruntime.InferenceSession(mobilenet, sess_options=options) for _ in range(2)]
        sessions.append(onnxruntime.InferenceSession(mobilenet, None, ["CPUExecutionProvider"]))
    finally:
        tensorstow.onnxruntime.uninstall()
    held = tensorstow.stats().live_bytes
    assert held - before > 3 * 1280 * 1000 * 4  # Each packs the classifier's weights.
    assert sessions[0].get_session_options().intra_op_num_threads == 1
    sessions.append(onnxruntime.InferenceSession(mobilenet))
    assert tensorstow.stats().live_bytes == held
    assert "already" not in capfd.readouterr().err


def test_a_request_over_the_budget_fails_alone():
    model, small = load("mobilenet_v2")
    session = open_session(model, tensorstow.onnxruntime.session_options())
    expected = bits(session, small)
    tensorstow.set_budget("64MiB")
    try:
        with pytest.raises(Exception, match="Tensorstow: "):
            session.run(None, load("mobilenet_v2", batch=16)[1])
        assert bits(session, small) == expected
    finally:
        tensorstow.set_budget(None)


@pytest.mark.parametrize("imports", ["onnxruntime, tensorstow", "tensorstow, onnxruntime"])
def test_a_process_may_exit_with_sessions_and_outputs_alive(imports, mobilenet):
    script = f"""
import {imports}, numpy, tensorstow.onnxruntime
tensorstow.onnxruntime.install()
session = onnxruntime.InferenceSession({str(mobilenet)!r})
feed = {{session.get_inputs()[0].name: numpy.ones((1, 3, 224, 224), "f")}}
outputs = session.run(None, feed)
assert tensorstow.stats().live_bytes
"""
    finished = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert b"Tensorstow" not in finished.stderr
