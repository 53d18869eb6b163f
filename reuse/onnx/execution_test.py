"""Runs plans on real kernels. The `tensorstow` command is the first argument."""

import unittest
from pathlib import Path

import execute_plan
import numpy as np
import onnx
import onnx.parser
from testing import PlanTest, plan

TESTDATA = Path(__file__).parent / "testdata"
UNARY = """Abs Acos Asin Asinh Atan Atanh Ceil Celu Clip Cos Cosh Elu Erf Exp Floor HardSigmoid
    HardSwish LeakyRelu Log LogSoftmax Mish Neg Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin
    Sinh Softmax Softplus Softsign Sqrt Tan Tanh ThresholdedRelu"""


def run(path, saved, **dims):
    model = execute_plan.load_model(path)
    return execute_plan.check(model, saved, execute_plan.make_inputs(model, dims))


class ExecutionTest(PlanTest):
    def write(self, text):
        header = '<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>'
        return self.save(onnx.parser.parse_model(header + text))

    def assert_exact(self, path, **dims):
        saved = plan(path, *(f"--dim={name}={n}" for name, n in dims.items()))
        sizes = run(path, saved, **dims)
        self.assertEqual(sizes, {entry["name"]: entry["size"] for entry in saved["tensors"]})
        return saved

    def test_a_convolutional_network(self):
        self.assert_exact(TESTDATA / "mobilenet_v2.onnx", batch=1)

    def test_a_transformer_below_its_bounds(self):
        path = TESTDATA / "gpt2_past.onnx"
        saved = plan(path, "--dim=batch<=2", "--dim=seq<=8", "--dim=past<=9", "--dim=total<=17")
        run(path, saved, batch=1, seq=5, past=7, total=12)

    def test_a_loop_that_holds_a_branch(self):
        path = TESTDATA / "decoder_loop_if.onnx"
        saved = plan(path, "--dim=batch=2", "--dim=seq=8", "--dim=steps<=6")
        run(path, saved, batch=2, seq=8, steps=6)

    def test_parts_of_nested_concats(self):
        path = self.write("""g (float[1,4,4] x) => (float[1,16,4] y) {
            a = Relu(x)  b = MatMul(a, a)  c = Sqrt(b)  d = Concat<axis=1>(a, c)  e = Neg(d)
            f = MatMul(e, x)  g = Concat<axis=1>(f, e)  y = MatMul(g, x) }""")
        saved = self.assert_exact(path)
        self.assertEqual(sum("part_of" in entry for entry in saved["tensors"]), 4)

    def test_kernels_that_overwrite_their_input(self):
        nodes = [f"{name}(a)" for name in UNARY.split()] + [
            *(f"{name}(a, x)" for name in ["Add", "Div", "Max", "Mean", "Min", "Mul", "Pow"]),
            *(f"{name}(x, a)" for name in ["Div", "Max", "Mean", "Pow", "Sub", "Sum"]),
            "Sum(x, a, x)",
            "Mod<fmod=1>(x, a)",
            "PRelu(a, v)",
            "Where(less, a, x)",
            "Where(less, x, a)",
            "BatchNormalization(a, v, v, v, v)",
            "GroupNormalization<num_groups=2>(a, v, v)",
            "InstanceNormalization(a, v, v)",
            "LayerNormalization(a, v, v)",
            "SimplifiedLayerNormalization(a, v)",
            "com.microsoft.BiasGelu(a, v)",
        ]
        for node in nodes:
            with self.subTest(node):
                sign = "Exp" if node.split("(")[0] in {"Log", "Pow", "Sqrt"} else "Neg"
                self.assert_exact(
                    self.write(f"""g (float[2,40,40] x, float[40] v) => (float[2,40,40] y) {{
                        less = Less(x, v)  log = Log(x)  a = {sign}(log)  y = {node} }}""")
                )

    def test_kernels_that_use_their_output_as_scratch_get_their_own(self):
        for name in ["Gelu", *(f"com.microsoft.{kind}Gelu" for kind in ["", "Fast", "Quick"])]:
            with self.subTest(name):
                model = f"g (float[40,40] x) => (float[40,40] y) {{ a = Neg(x)  y = {name}(a) }}"
                saved = self.assert_exact(self.write(model))
                offsets = {entry["name"]: entry.get("offset") for entry in saved["tensors"]}
                self.assertNotEqual(offsets["a"], offsets["y"])

    def test_fused_operators(self):
        self.assert_exact(
            self.write("""g (float[2,3,16] x, float[16] v, float[16,48] w, float[48] bias,
                             float[2,2,2,5,8] past, float[2,2,5,8] cache) => (float[2,3,3] y) {
                a, present = com.microsoft.Attention<num_heads=2>(x, w, bias, "", past)
                b, "", "", sum = com.microsoft.SkipLayerNormalization(a, x, v, v)
                c = com.microsoft.BiasGelu(b, v)
                d = com.microsoft.FastGelu(c)
                e = com.microsoft.QuickGelu(d)
                f = SimplifiedLayerNormalization(e, v)
                h, keys, values = com.microsoft.MultiHeadAttention<num_heads=2>(
                    f, x, sum, "", "", "", cache, cache)
                i = com.microsoft.SkipSimplifiedLayerNormalization(h, x, v)
                y = com.microsoft.FusedMatMul<transB=1>(i, x) }""")
        )

    def test_grouped_attention_with_a_cache(self):
        self.assert_exact(
            self.write("""g (float[1,1,32] x, float[1,1,5,8] cache) => (float[1,1,16] y)
                            <int32[1] last = {5}, int32 total = {6}> {
                y, keys, values = com.microsoft.GroupQueryAttention<num_heads=2, kv_num_heads=1>(
                    x, "", "", cache, cache, last, total) }""")
        )

    def test_an_overlap_changes_the_outputs(self):
        path = self.write("""g (float[4,4] x) => (float[4,4] y) {
            a = Sqrt(x)  b = Exp(x)  y = MatMul(a, b) }""")
        saved = plan(path)
        for entry in saved["tensors"]:
            entry["offset"] = 0
        with self.assertRaises(AssertionError):
            run(path, saved)

    def test_a_large_weight_inside_the_file_is_sized(self):
        path = self.write("g (float[1] x) => (float[?] y) { y = Add(x, w) }")
        model = onnx.load(path)
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(1 << 20, "f"), "w"))
        onnx.save(model, path)
        sizes = {entry["name"]: entry["size"] for entry in plan(path)["tensors"]}
        self.assertEqual(sizes, {"x": 4, "w": 4 << 20, "y": 4 << 20})

    def test_a_shape_in_an_external_file_is_read(self):
        path = self.write("g (float[6] x) => (float[?,?] y) { y = Expand(x, to) }")
        model = onnx.load(path)
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.array([5, 6]), "to"))
        onnx.save(model, path, save_as_external_data=True, size_threshold=0)
        self.assertEqual(plan(path)["tensors"][-1]["size"], 120)


if __name__ == "__main__":
    unittest.main()
