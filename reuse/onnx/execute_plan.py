"""Runs an ONNX model node by node on ONNX Runtime's kernels, at its planned addresses.

Usage: execute_plan.py MODEL PLAN [NAME=N...]

Every intermediate lives at its offset in one buffer that starts out poisoned, and kernels
read and write it there. The outputs must equal those of an ordinary session. Weights that
are absent are drawn at random. Local functions are not followed.
"""

import json
import sys
from collections.abc import Iterable, Mapping, MutableMapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

Array = Any
Values = MutableMapping[str, Array]

POISON = 0xFF  # NaN as a float, and -1 as an integer.


def load_model(path: Path) -> onnx.ModelProto:
    model = onnx.load(path, load_external_data=False)
    random = np.random.default_rng(0)
    for tensor in model.graph.initializer:
        if tensor.data_location != onnx.TensorProto.EXTERNAL:
            continue
        shape = tuple(tensor.dims)
        if tensor.data_type != onnx.TensorProto.FLOAT:
            data = np.zeros(shape, helper.tensor_dtype_to_np_dtype(tensor.data_type))
        elif len(shape) > 1:
            # This scale keeps activations alive through many layers.
            data = random.standard_normal(shape, np.float32)
            data /= np.float32(np.sqrt(np.prod(shape[1:])))
        else:
            data = random.random(shape, np.float32) + np.float32(0.5)
        tensor.CopyFrom(numpy_helper.from_array(data, tensor.name))
    return model


def make_inputs(model: onnx.ModelProto, dims: Mapping[str, int]) -> dict[str, Array]:
    """Random floats, and ones for integers unless `dims` gives the input's value."""
    random = np.random.default_rng(1)
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = {}
    for value in model.graph.input:
        if value.name in weights:
            continue
        declared = value.type.tensor_type
        shape = [dims[d.dim_param] if d.dim_param else d.dim_value for d in declared.shape.dim]
        dtype = helper.tensor_dtype_to_np_dtype(declared.elem_type)
        data = random.random(shape) + 0.5 if dtype.kind == "f" else dims.get(value.name, 1)
        inputs[value.name] = np.full(shape, data, dtype)
    return inputs


def open_session(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.add_session_config_entry("session.disable_prepacking", "1")
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


class Executor:
    """Does what a plan asks of a runtime, and no more."""

    def __init__(self, model: onnx.ModelProto, plan: Mapping[str, Any]) -> None:
        self._model = model
        self._order = plan["order"]
        self._entries = {entry["name"]: entry for entry in plan["tensors"]}
        self._arena = np.full(plan["arena_bytes"], POISON, np.uint8)
        self._homes: dict[str, Array] = {}
        self.sizes: dict[str, int] = {}  # The most bytes that each tensor really took.

    def run(self, inputs: Mapping[str, Array]) -> list[Array]:
        values: Values = {}
        for name, value in inputs.items():
            self._store(name, value, values)
        graph = self._model.graph
        return self._run_graph(graph, [graph.node[n] for n in self._order], values)

    def _place(self, name: str, like: Array) -> Array:
        entry = self._entries[name]
        if like.nbytes > entry["size"]:
            raise AssertionError(f"{name} takes {like.nbytes} bytes, not {entry['size']}")
        self.sizes[name] = max(like.nbytes, self.sizes.get(name, 0))
        if entry["space"] == "arena":
            memory, offset = self._arena, entry["offset"]
        else:
            home = entry.get("within", name)
            if home not in self._homes:
                self._homes[home] = np.full(self._entries[home]["size"], POISON, np.uint8)
            memory, offset = self._homes[home], entry.get("within_offset", 0)
        return memory[offset : offset + like.nbytes].view(like.dtype).reshape(like.shape)

    def _store(self, name: str, value: Array, values: Values) -> None:
        place = self._place(name, value)
        place[...] = value
        values[name] = place

    def _run_graph(
        self, graph: onnx.GraphProto, nodes: Iterable[onnx.NodeProto], values: Values
    ) -> list[Array]:
        for tensor in graph.initializer:
            self._store(tensor.name, numpy_helper.to_array(tensor), values)
        for node in nodes:
            if node.op_type == "If":
                self._run_if(node, values)
            elif node.op_type == "Loop":
                self._run_loop(node, values)
            else:
                self._run_kernel(node, values)
        return [values[output.name] for output in graph.output]

    def _run_if(self, node: onnx.NodeProto, values: Values) -> None:
        key = "then_branch" if values[node.input[0]].item() else "else_branch"
        branch = helper.get_node_attr_value(node, key)
        results = self._run_graph(branch, branch.node, values)
        for name, result in zip(node.output, results, strict=True):
            self._store(name, result, values)

    def _run_loop(self, node: onnx.NodeProto, values: Values) -> None:
        body = helper.get_node_attr_value(node, "body")
        state = [values[name] if name else np.array(True) for name in node.input[1:]]
        carried = len(state) - 1
        trip = 0
        while state[0].item() and not (node.input[0] and trip >= values[node.input[0]].item()):
            for value, data in zip(body.input, [np.array(trip), *state], strict=True):
                self._store(value.name, data, values)
            results = self._run_graph(body, body.node, values)
            state = results[: carried + 1]
            trip += 1
            for name, item in zip(node.output[carried:], results[carried + 1 :], strict=True):
                values[name] = self._place(name, np.empty((trip, *item.shape), item.dtype))
                values[name][-1] = item
        for name, result in zip(node.output, state[1:], strict=False):
            self._store(name, result, values)

    def _session(self, node: onnx.NodeProto, feed: Values) -> onnxruntime.InferenceSession:
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(v.dtype), v.shape)
            for name, v in feed.items()
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        graph = helper.make_graph([node], "node", inputs, outputs)
        model = helper.make_model(graph, opset_imports=self._model.opset_import)
        model.ir_version = max(self._model.ir_version, 4)
        return open_session(model)

    def _run_kernel(self, node: onnx.NodeProto, values: Values) -> None:
        feed = {name: values[name] for name in node.input if name}
        names = [name for name in node.output if name]
        session = self._session(node, feed)
        # A first run, into memory of its own, tells the shapes.
        results = session.run(None, feed)
        for name, result in zip(names, results, strict=True):
            values[name] = self._place(name, result)
        if "view_of" in self._entries[names[0]]:
            for name, result in zip(names[1:], results[1:], strict=True):
                values[name][...] = result
        elif any(self._entries[name].get("part_of") == names[0] for name in feed):
            self._copy_other_parts(node, values)
        elif node.op_type == "Constant" or any(v.size == 0 for v in [*feed.values(), *results]):
            for name, result in zip(names, results, strict=True):
                values[name][...] = result
        else:
            binding = session.io_binding()
            for bind, tensors in [(binding.bind_input, list(feed)), (binding.bind_output, names)]:
                for name in tensors:
                    value = values[name]
                    bind(name, "cpu", 0, value.dtype.type, value.shape, value.ctypes.data)
            session.run_with_iobinding(binding)

    def _copy_other_parts(self, concat: onnx.NodeProto, values: Values) -> None:
        whole = values[concat.output[0]].reshape(-1)
        start = 0
        for name in concat.input:
            part = values[name].reshape(-1)
            if self._entries[name].get("part_of") != concat.output[0]:
                whole[start : start + part.size] = part
            start += part.size


def check(
    model: onnx.ModelProto, plan: Mapping[str, Any], inputs: Mapping[str, Array]
) -> dict[str, int]:
    """Raises AssertionError if the plan changes an output. Returns each tensor's real size."""
    executor = Executor(model, plan)
    outputs = executor.run(inputs)
    for actual, expected in zip(outputs, open_session(model).run(None, inputs), strict=True):
        if not np.isfinite(expected).all():
            raise ValueError("the model's own outputs are not finite, so they prove nothing")
        scale = float(np.abs(expected.astype(np.float64)).max(initial=0))
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4 * scale, strict=True)
    return executor.sizes


def main() -> None:
    model = load_model(Path(sys.argv[1]))
    plan = json.loads(Path(sys.argv[2]).read_text())
    dims = {name: int(n) for name, _, n in (text.rpartition("=") for text in sys.argv[3:])}
    sizes = check(model, plan, make_inputs(model, dims))
    exact = sum(sizes.get(entry["name"]) == entry["size"] for entry in plan["tensors"])
    print(f"The outputs match. {exact} of {len(sizes)} tensors took exactly their planned size.")


if __name__ == "__main__":
    main()
