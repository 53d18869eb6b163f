"""The rules from which every package is made."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")
load("@tensorstow_deps//:prefix.bzl", "PREFIX")

def _place_of_program(file):
    if not file.basename.endswith(".so"):
        return "bin/" + file.basename
    return "lib/" + file.basename if file.basename.startswith("lib") else file.basename

def _place_of_header(file):
    """Of other projects' headers only Abseil's are part of an interface."""
    _, found, name = file.path.partition("/include/absl/")
    if found:
        return "include/tensorstow/abseil/absl/" + name
    _, found, name = file.path.partition("/_virtual_includes/")
    if not found:
        return None
    name = name.partition("/")[2]
    return ("include/tensorstow/abseil_overlay/" if name.startswith("absl/") else "include/") + name

def _relocated_impl(ctx):
    places = {file: _place_of_program(file) for file in ctx.files.srcs}
    places |= {file: "share/licenses/tensorstow/" + file.basename for file in ctx.files.licences}
    places |= {file: "lib/cmake/tensorstow/" + file.basename for file in ctx.files.cmake}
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
        "cmake": attr.label_list(allow_files = True, doc = "The files of CMake's package config."),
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

def _whole_library_impl(ctx):
    info = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps])
    inputs = info.linking_context.linker_inputs.to_list()
    objects = [file for input in inputs for library in input.libraries for file in library.pic_objects]
    toolchain = find_cpp_toolchain(ctx)
    linked = cc_common.link(
        name = ctx.label.name,
        actions = ctx.actions,
        cc_toolchain = toolchain,
        compilation_outputs = cc_common.create_compilation_outputs(pic_objects = depset(objects)),
        feature_configuration = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain),
        output_type = "dynamic_library",
        user_link_flags = [flag for input in inputs for flag in input.user_link_flags] + [
            "-Wl,-soname,lib%s.so,-z,defs,-z,nodelete,-Bsymbolic-functions" % ctx.label.name,
        ],
    )
    return [DefaultInfo(files = depset([linked.library_to_link.resolved_symlink_dynamic_library])), info]

ts_whole_library = rule(
    doc = "libNAME.so, which holds and exports all of `deps`, and of what they depend on.",
    implementation = _whole_library_impl,
    attrs = {"deps": attr.label_list(providers = [CcInfo])},
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
