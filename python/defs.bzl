"""Rules that stage the Python package and test it."""

_STAGE = """
set -e
out=$1 && shift
while (($#)); do
  if [[ -d $1 ]]; then cp -RL --no-preserve=ownership "$1/." "$out"; else install -Dm644 "$1" "$out/$2"; fi
  chmod -R u+w "$out"
  shift 2
done
"""

def _package_impl(ctx):
    folder = ctx.actions.declare_directory(ctx.label.name + "/tensorstow")
    args = ctx.actions.args()
    args.add(folder.path)
    for file in ctx.files.relocated:
        args.add_all([file.path, "."])
    for file in ctx.files.srcs:
        args.add_all([file, file.short_path.partition("python/tensorstow/")[2]])
    ctx.actions.run_shell(
        command = _STAGE,
        arguments = [args],
        inputs = ctx.files.relocated + ctx.files.srcs,
        outputs = [folder],
        mnemonic = "StagePackage",
    )
    return [DefaultInfo(files = depset([folder]), runfiles = ctx.runfiles([folder]))]

ts_python_package = rule(
    doc = "The folder NAME/tensorstow, as it is installed.",
    implementation = _package_impl,
    attrs = {
        "relocated": attr.label_list(doc = "ts_relocated folders, which are merged in."),
        "srcs": attr.label_list(allow_files = True, doc = "Files under python/tensorstow."),
    },
)

def ts_pytest(
        name,
        srcs,
        environment = "tensorstow_python",
        package = "//python:package",
        data = [],
        args = [],
        tags = [],
        **kwargs):
    """Runs pytest, with the staged package on the path of it and of its child processes.

    Args:
      name: The test's name.
      srcs: The files of tests.
      environment: A repository from third_party/deps.bzl whose Python has pytest.
      package: //python:package for Python 3.11, or //python:package_abi3.
      data: Other files, found relative to the working directory, which is the repository's root.
      args: Further arguments for pytest.
      tags: Further tags. The interpreter has no sanitizer, so "no_sanitizer" is always one.
      **kwargs: For sh_test.
    """
    python = "@%s//:python.sh" % environment

    # buildifier: disable=native-sh-test
    native.sh_test(
        name = name,
        srcs = [Label("//python:pytest")],
        args = ["$(rootpath %s)" % file for file in [python, package] + srcs] + args,
        data = [python, package] + srcs + data,
        tags = ["no_sanitizer"] + tags,
        **kwargs
    )
