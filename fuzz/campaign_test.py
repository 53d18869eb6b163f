"""Runs campaigns on a real libFuzzer program, with Bazel's part stood in for."""

import shlex
import subprocess
from pathlib import Path

import pytest

from fuzz import fuzzer, line_coverage, main, workspace

PROGRAM = Path("fuzz/planted_bug").resolve()


class Campaign:
    def __init__(self, folder, capsys):
        # libFuzzer would hand these to a shell.
        self.state = folder / "state; $(false) 'x"
        self.corpus = self.state / "toy/toy_fuzz/corpus"
        self.findings = self.state / "toy/toy_fuzz/findings"
        self.seeds = folder / "the seeds"
        self.seeds.mkdir()
        (self.seeds / "named").write_text("xyz")
        self.capsys = capsys

    def run(self, *flags):
        flags = ["--seconds=1", "--minimise=1", f"--state={self.state}", *flags]
        return main.main(["campaign", *flags]), self.capsys.readouterr().out


@pytest.fixture
def campaign(tmp_path, monkeypatch, capsys):
    result = Campaign(tmp_path, capsys)
    target = workspace.Target("//toy:toy_fuzz")
    monkeypatch.setattr(workspace, "fuzzers", lambda patterns: [target] * (patterns == ["//..."]))
    monkeypatch.setattr(workspace, "build", lambda targets, config: {target: PROGRAM})
    monkeypatch.setattr(workspace.Target, "seeds", lambda self, root=None: result.seeds)
    return result


def test_keeps_and_minimises_the_corpus_and_leaves_the_seeds(campaign):
    campaign.corpus.mkdir(parents=True)
    for number in range(300):
        path = campaign.corpus / "draft"
        path.write_text(f"{number:03}")
        path.rename(campaign.corpus / fuzzer.digest(path))
    status, out = campaign.run()
    assert status == 0 and "0 of 1 targets" in out
    inputs = [path.read_bytes() for path in campaign.corpus.iterdir()]
    assert len(inputs) < 150 and any(b"?" in data for data in inputs)
    assert [path.name for path in campaign.seeds.iterdir()] == ["named"]


def test_refreshes_seeds_and_keeps_the_named_ones(campaign):
    stale = campaign.seeds / "draft"
    stale.write_text("xxx")
    stale = stale.rename(campaign.seeds / fuzzer.digest(stale))
    assert campaign.run("--refresh-seeds")[0] == 0
    seeds = {path.name: path.read_bytes() for path in campaign.seeds.iterdir()}
    assert seeds.pop("named") == b"xyz" and stale.name not in seeds
    assert len(seeds) <= fuzzer.MAX_SEEDS and any(b"?" in data for data in seeds.values())


def test_minimises_a_crash_and_reports_it_until_it_is_fixed(campaign, monkeypatch):
    monkeypatch.setenv("PLANTED_BUG", "1")
    for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS"):
        monkeypatch.setenv(name, "symbolize=0")  # Which is most of a crash's time.
    (campaign.seeds / "long").write_text("one ? two ! three")
    status, out = campaign.run("--minimise=4")
    assert status == 1 and "FINDING in //toy:toy_fuzz" in out
    [least] = campaign.findings.glob("*.input")
    assert least.read_bytes() == b"?!"
    command = shlex.split(out.partition(" && ")[2].splitlines()[0])
    assert command == ["bazel-fuzz-bin/toy/toy_fuzz", str(least)]
    assert subprocess.run([PROGRAM, least], capture_output=True).returncode != 0

    status, out = campaign.run()
    assert status == 1 and str(least.with_suffix(".log")) in out

    monkeypatch.delenv("PLANTED_BUG")
    assert campaign.run()[0] == 0
    assert not list(campaign.findings.glob("*.input"))


def test_running_out_of_time_is_no_interrupt(campaign, tmp_path):
    toy = fuzzer.Fuzzer(PROGRAM, campaign.seeds, campaign.state, tmp_path / "scratch")
    assert toy.run("corpus", seconds=1).failed


def test_a_fuzzer_that_dies_with_no_input_is_a_finding(campaign, monkeypatch, tmp_path):
    broken = tmp_path / "broken"
    broken.write_text("#!/bin/sh\nexit 127\n")
    broken.chmod(0o755)
    monkeypatch.setattr(workspace, "build", lambda targets, config: {targets[0]: broken})
    status, out = campaign.run()
    assert status == 1 and "no report" in out and "reproduce" not in out


def test_refuses_no_targets_and_no_time(campaign):
    assert campaign.run("//nothing/...")[0] == 2
    # To libFuzzer, zero would mean for ever.
    with pytest.raises(SystemExit, match="2"):
        campaign.run("--seconds=0")


def test_coverage_joins_headers_and_counts_files_that_nothing_links():
    files = line_coverage.parse_lcov(
        "SF:pool/a.cc\nDA:1,3\nDA:2,0\n"
        "SF:bazel-out/k8/bin/pool/_virtual_includes/a/tensorstow/pool/a.h\nDA:1,0\nDA:2,1\n"
        "SF:./pool/a.h\nDA:1,5\nDA:2,0\n"
        "SF:pool/a_test.cc\nDA:1,1\n"
    )
    sources = {"pool/a.cc": 9, "pool/a.h": 9, "pool/unused.cc": 6, "pool/declarations.h": 9}
    rows = [" ".join(row.split()) for row in line_coverage.summary(files, sources).splitlines()]
    assert rows[0] == "pool 3 of 10 lines 30.0%"
    assert rows[3] == "pool/unused.cc 0 of 6 lines 0.0% (in no program)"
