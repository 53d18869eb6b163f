import json
import os
import pickle
import random

import pytest
import tensorstow


def event(action, address, size, stream=0):
    return {"action": action, "addr": address, "size": size, "stream": stream, "frames": []}


SNAPSHOT = {
    "segments": [
        {
            "device": 1,
            "address": 4096,
            "stream": 0,
            "blocks": [
                {"size": 512, "requested_size": 500, "state": "active_allocated"},
                {"size": 512, "requested_size": 30, "state": "active_allocated"},
                {"size": 1024, "requested_size": 9, "state": "inactive"},
            ],
        }
    ],
    "device_traces": [
        [],
        [
            event("segment_alloc", 4096, 2048),
            event("alloc", 4608, 20, stream=77),
            event("free_completed", 5120, 9),
            event("free_requested", 4608, 20),
            {"action": "oom", "size": 1 << 40, "device_free": 0},
            event("free_completed", 4608, 20),
            event("alloc", 4608, 30),
        ],
    ],
}
TRACE = "id,lower,upper,size,stream\n0,0,8,500,0\n1,2,6,20,77\n2,0,3,9,0\n3,7,8,30,0\n"


@pytest.fixture
def convert(tmp_path):
    def run(contents, **options):
        (tmp_path / "s.pickle").write_bytes(contents)
        tensorstow.convert_snapshot(tmp_path / "s.pickle", tmp_path / "t.csv", **options)
        return (tmp_path / "t.csv").read_text()

    return run


def test_blocks_from_before_the_history_count(convert, python, tmp_path):
    assert convert(json.dumps(SNAPSHOT).encode()) == TRACE
    assert convert(pickle.dumps(SNAPSHOT, 2)) == TRACE
    assert tensorstow.replay(tmp_path / "t.csv", backend="simulated")["peak_live_bytes"] == 530
    assert python("-m", "tensorstow", "convert", "s.pickle", "u.csv", check=False).returncode == 0
    assert (tmp_path / "u.csv").read_text() == TRACE


def test_several_devices_need_a_choice(convert):
    both = SNAPSHOT | {"device_traces": [[event("alloc", 1, 1)], SNAPSHOT["device_traces"][1]]}
    with pytest.raises(ValueError, match="choose a device: it has 0, 1"):
        convert(pickle.dumps(both))
    assert convert(pickle.dumps(both), device="cuda:1") == TRACE


def test_no_code_runs_and_the_old_trace_stays(convert, tmp_path):
    class Call:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    convert(pickle.dumps(SNAPSHOT))
    for protocol in (0, 5):
        with pytest.raises(ValueError, match="only plain values"):
            convert(pickle.dumps(SNAPSHOT | {"extra": Call()}, protocol))
    assert not (tmp_path / "ran").exists() and (tmp_path / "t.csv").read_text() == TRACE


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "not a whole pickle"),
        (pickle.dumps(SNAPSHOT)[:-9], "not a whole pickle"),
        (pickle.dumps([1]), "not a PyTorch"),
        (pickle.dumps({"segments": []}), "_record_memory_history"),
        (pickle.dumps({"device_traces": [[event("alloc", 1, "1,2")]]}), "'size'"),
        (b"\x80\x04Nr\xff\xff\xff\x7f.", "too much memory"),
        (b"\x80\x04})" + b"\x85" * 10**6 + b"Ns.", "nested too deeply"),
        (b"\x80\x04})" + b"2\x86" * 64 + b"Ns.", "takes too long"),
        (b'{"a":' * 10**5, "nested too deeply"),
    ],
    ids=range(9),
)
def test_bad_files_are_refused(convert, contents, cause):
    with pytest.raises(ValueError, match=cause):
        convert(contents)


def test_damage_gives_a_clear_error_or_a_valid_trace(convert, tmp_path):
    rng = random.Random(0)
    for _ in range(12):
        contents = bytearray(pickle.dumps(SNAPSHOT))
        contents[rng.randrange(len(contents))] = rng.randrange(256)
        try:
            convert(contents)
        except ValueError as error:
            assert "Traceback" not in str(error)
        else:
            tensorstow.replay(tmp_path / "t.csv")
