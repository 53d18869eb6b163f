"""The rule for libFuzzer targets."""

load("//tools:defs.bzl", "ts_test")

def ts_fuzz(name, deps = [], tags = [], **kwargs):
    """A libFuzzer target, from NAME.cc, with its seeds in corpus/NAME/.

    As a test it replays the seeds. With --config=fuzz it searches for ten
    seconds; --test_arg=-max_total_time=N changes that.

    Args:
      name: the target's name, which ends in "_fuzz".
      deps: its libraries.
      tags: further tags.
      **kwargs: passed on to ts_test.
    """
    seeds = native.glob(["corpus/%s/*" % name], allow_empty = False)
    ts_test(
        name = name,
        args = select({
            Label("//fuzz:fuzzing"): [
                "-max_total_time=10",
                "-timeout=60",
                "%s/corpus/%s" % (native.package_name(), name),
            ],
            "//conditions:default": ["$(rootpath %s)" % seed for seed in seeds],
        }),
        copts = ["-O1"],
        data = seeds,
        deps = deps + [Label("@tensorstow_deps//:libfuzzer")],
        tags = tags + ["fuzz"],
        **kwargs
    )
