"""The rule for libFuzzer targets."""

load("//tools:defs.bzl", "ts_test")

def ts_fuzz(name, tags = [], **kwargs):
    """A libFuzzer target, from NAME.cc, with its seeds in corpus/NAME/.

    As a test it replays the seeds. With --config=fuzz it searches for ten
    seconds; --test_arg=-max_total_time=N changes that.

    Args:
      name: the target's name, which ends in "_fuzz".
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
        data = seeds,
        linkopts = ["-fsanitize=fuzzer"],
        tags = tags + ["fuzz"],
        **kwargs
    )
