"""The rule from which every package is made."""

load("@tensorstow_deps//:prefix.bzl", "PREFIX")

def _place_of_program(file):
    if not file.basename.endswith(".so"):
        return "bin/" + file.basename
    return "lib/" + file.basename if file.basename.startswith("lib") else file.basename

def _place_of_header(file):
    """Of other projects' headers only Abseil's are part of an interface."""
    if "/absl/" in file.path:
        _, found, name = file.path.partition("/include/absl/")
        return "include/absl/" + name if found else None
    _, found, name = file.path.partition("/_virtual_includes/")
    return "include/" + name.partition("/")[2] if found else None

def _relocated_impl(ctx):
    places = {file: _place_of_program(file) for file in ctx.files.srcs}
    places |= {file: "share/licenses/tensorstow/" + file.basename for file in ctx.files.licences}
    for library in ctx.attr.includes:
        for file in library[CcInfo].compilation_context.headers.to_list():
            if _place_of_header(file):
                places[file] = _place_of_header(file)
    folder = ctx.actions.declare_directory(ctx.label.name)
    args = ctx.actions.args()
    args.add_all(["-P", "-m", "tools.package.relocate", folder.path])
    for file, place in places.items():
        args.add_all([file, place])
    ctx.actions.run(
        executable = ctx.file._python,
        arguments = [args],
        env = {
            "PYTHONPATH": ctx.attr._script.label.workspace_root or ".",
            "TENSORSTOW_OLDEST_RUNTIME": ":".join([file.path for file in ctx.files._oldest_runtime]),
            "TENSORSTOW_PREFIX": PREFIX,
        },
        inputs = places.keys() + ctx.files._script + ctx.files._oldest_runtime,
        outputs = [folder],
        mnemonic = "Relocate",
    )
    return [DefaultInfo(files = depset([folder]), runfiles = ctx.runfiles([folder]))]

ts_relocated = rule(
    doc = "A folder of programs and libraries that need nothing from the toolchain's prefix.",
    implementation = _relocated_impl,
    attrs = {
        "includes": attr.label_list(providers = [CcInfo], doc = "Their headers go to include/."),
        "licences": attr.label_list(allow_files = True, doc = "Beyond those of the toolchain's packages."),
        "srcs": attr.label_list(
            allow_files = True,
            doc = "Programs go to bin/, lib*.so to lib/, and Python modules to the top.",
        ),
        "_oldest_runtime": attr.label(default = "@tensorstow_oldest_runtime//:libraries"),
        "_python": attr.label(default = "@tensorstow_bundle//:python.sh", allow_single_file = True),
        "_script": attr.label(default = ":relocate"),
    },
)
