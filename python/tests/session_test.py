import ctypes
import gc
import json
import signal
import weakref

import numpy as np
import pytest
import tensorstow

DTYPES = ["bool", "int8", "uint16", "int64", "float16", "float32", "float64", "complex64"]


class Legacy:
    """A producer as a consumer from before DLPack 1.0 calls it."""

    def __init__(self, variable):
        self.__dlpack_device__ = variable.__dlpack_device__
        self.variable = variable

    def __dlpack__(self, stream=None):
        return self.variable.__dlpack__(stream=stream)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3, 5)])
def test_arrays_go_in_and_come_out(dtype, shape):
    array = np.arange(np.prod(shape, dtype=int)).astype(dtype).reshape(shape).T
    variable = tensorstow.Session().put("v", array)
    assert (variable.dtype, variable.shape) == (dtype, array.shape)
    assert variable.read() == array.tobytes()
    for producer in (variable, Legacy(variable)):
        np.testing.assert_array_equal(np.from_dlpack(producer), array, strict=True)


def test_a_view_shares_the_bytes_and_outlives_everything():
    runtime = tensorstow.Runtime()
    with tensorstow.Session(runtime=runtime) as session:
        variable = session.assign("w", np.float32, [1 << 20])
        view = np.from_dlpack(variable, copy=False)
        assert view.ctypes.data == variable.address and not view.any()
        view[0] = 3
        assert np.from_dlpack(session["w"])[0] == 3
        variable.__dlpack__(), variable.__dlpack__(max_version=(1, 0))  # Never consumed.
    del variable, session
    view[-1] = 1
    assert runtime.stats().live_bytes >= view.nbytes
    del view
    assert runtime.stats().live_bytes == 0


def test_read_only_and_copies():
    variable = tensorstow.Session().put("v", np.arange(4)).read_only()
    assert not np.from_dlpack(variable).flags.writeable
    with pytest.raises(BufferError, match="read-only"):
        variable.__dlpack__()
    with pytest.raises(ValueError, match="read-only"):
        variable.write(np.arange(4))
    copy = np.from_dlpack(variable, copy=True)
    copy += 1
    assert list(copy) == [1, 2, 3, 4] and np.from_dlpack(variable)[0] == 0
    with pytest.raises(ValueError):
        variable.__dlpack__(stream=1)


def test_a_variable_on_a_gpu():
    session = tensorstow.Session("cuda:1", runtime=tensorstow.Runtime(simulated_devices=2))
    array = np.arange(9, dtype=np.float32).reshape(3, 3)
    variable = session.put("v", array)
    assert (variable.device, variable.__dlpack_device__()) == ("cuda:1", (2, 1))
    capsule = variable.__dlpack__(stream=1, max_version=(1, 3))
    get = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    words = (ctypes.c_uint64 * 6).from_address(get(capsule, b"dltensor_versioned"))
    assert words[3:] == [0, variable.address, 1 << 32 | 2]
    np.testing.assert_array_equal(np.from_dlpack(variable, device="cpu"), array)
    for options in ({"dl_device": (1, 0), "copy": False}, {"dl_device": (2, 0)}, {"copy": True}):
        with pytest.raises(BufferError):
            variable.__dlpack__(**options)
    with pytest.raises(ValueError):
        variable.__dlpack__(stream=0)
    assert np.from_dlpack(session.put("p", array, memory="pinned"))[2, 2] == 8
    with pytest.raises(BufferError, match="converted"):
        np.from_dlpack(session.convert("v", axes=[1, 0]), device="cpu")


def test_a_session_is_a_mapping_with_a_budget():
    session = tensorstow.Session(budget="1MiB")
    session["b"] = session["a"] = np.ones(1000)
    assert list(session) == ["a", "b"] and "c" not in session and session in {session}
    with pytest.raises(MemoryError):
        session.assign("c", "U8", [1 << 20])
    with pytest.raises(ValueError, match="type or shape"):
        session["a"].write(np.ones(1000, np.int64))
    with pytest.raises(ValueError, match="null"):
        session["a\0b"]
    with pytest.raises(TypeError):
        session["c"] = np.ones(1, np.complex128)
    del session["a"]
    with pytest.raises(KeyError):
        del session["a"]
    assert session.relabel("b", [10, 100]).shape == (10, 100)
    session.clear()
    assert len(session) == session.budget().used == 0


def test_a_new_shape_takes_the_place_of_the_old():
    session = tensorstow.Session()
    for rows in range(1, 101):
        session["a"] = np.ones((rows, 8))
    assert session["a"].shape == (100, 8) and session.budget().used == 6400


def test_a_conversion_changes_the_view_but_not_the_value():
    session = tensorstow.Session()
    array = np.arange(2 * 8 * 3 * 3, dtype=np.float32).reshape(2, 8, 3, 3)
    session.put("w", array, layout="NCHW")
    assert session.derive("half", "w", "float16").read() == array.astype(np.float16).tobytes()
    variable = session.convert("w", layout="NCHW8c")
    np.testing.assert_array_equal(np.from_dlpack(variable)[:, 0], array.transpose(0, 2, 3, 1))
    assert variable.read() == array.tobytes()
    with pytest.raises(ValueError, match="axis"):
        session.convert("half", axes=[0])


def test_a_bound_array_is_shared_and_kept():
    session = tensorstow.Session()
    array = np.zeros(16)
    session.bind("v", array).write(np.ones(16))
    assert array.all()
    for unfit in (array[::2], np.frombuffer(bytes(8))):
        with pytest.raises(TypeError):
            session.bind("unfit", unfit)
    alive = weakref.ref(array)
    del array
    assert alive() is not None
    session.close()
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("name", ["w.safetensors", "shards/"])
def test_checkpoints_round_trip(tmp_path, name):
    path = f"{tmp_path}/{name}"
    session, other = tensorstow.Session(), tensorstow.Session()
    session.update({"a": np.arange(100), "é": np.ones((10, 10), np.float16), "left": np.ones(1)})
    saved = session.save(path, names=["a", "é"], metadata={"step": "7"}, max_shard_size=800)
    loaded = other.load(path)
    assert saved[:3] == loaded[:3] == (2, 1000, 2 if name == "shards/" else 1)
    assert loaded.metadata["step"] == "7"
    assert {key: other[key].read() for key in other} == {key: session[key].read() for key in "aé"}
    assert session.save(tmp_path / "none.safetensors", names=[]).tensors == 0


def test_bad_checkpoints(tmp_path):
    session = tensorstow.Session()
    with pytest.raises(FileNotFoundError):
        session.load(tmp_path / "w.safetensors")
    with pytest.raises(KeyError):
        session.save(tmp_path / "w.safetensors", names=["missing"])
    (tmp_path / "w.safetensors").write_bytes(b"\xff" * 100)
    with pytest.raises(ValueError, match=r"w\.safetensors"):
        session.load(tmp_path / "w.safetensors")


def test_views_and_bound_arrays_may_be_live_at_exit(python):
    python(
        code="""
        import numpy as np, tensorstow
        session = tensorstow.Session()
        views = np.from_dlpack(session.bind("a", np.ones(9))), session.put("b", np.ones(9))
        """
    )


def test_a_signal_ends_a_load_that_is_under_way(tmp_path):
    size = 2 << 30
    header = json.dumps({"w": {"dtype": "U8", "shape": [size], "data_offsets": [0, size]}}).encode()
    with (tmp_path / "w.safetensors").open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        file.truncate(file.tell() + size)
    session = tensorstow.Session(runtime=tensorstow.Runtime())
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_REAL, 0.005)
        session.load(tmp_path / "w.safetensors")
    signal.signal(signal.SIGALRM, previous)
    assert len(session) == 0


def test_what_is_no_plain_array_is_refused_in_words():
    session = tensorstow.Session()
    for unfit in 7, [1, 2], np.ones(2, ">f4"), np.array(["a"]):
        with pytest.raises(TypeError, match="dense array of numbers on the host"):
            session["v"] = unfit
    with pytest.raises(TypeError, match="writable, contiguous"):
        session.bind("v", np.ones((2, 3)).T)
    with pytest.raises(ValueError, match="masked"):
        session["v"] = np.ma.array([1, 2], mask=[0, 1])
    assert len(session) == 0 and 5 not in session


def test_numpy_takes_a_variable_as_an_array():
    variable = tensorstow.Session().put("v", np.arange(4))
    assert np.asarray(variable).ctypes.data == variable.address
    assert np.array(variable).ctypes.data != variable.address
    assert np.asarray(variable, np.float32).tolist() == [0, 1, 2, 3]
