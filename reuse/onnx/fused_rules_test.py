"""Compares the planned outputs of fused operators with ONNX Runtime's own.

The `tensorstow` command is the first argument.
"""

import re
import subprocess
import unittest

import execute_plan
import numpy as np
import onnx
import onnx.parser
import onnxruntime
from onnx import helper, numpy_helper
from testing import PlanTest, plan

# An input is written TYPE[SHAPE], or TYPE[SHAPE]=N if its elements are not 1.
Q = "float[], uint8[]"
CACHE = "float[2,2,5,8]"
GQA = "GroupQueryAttention<num_heads=4, kv_num_heads=2"
LSTM = "DynamicQuantizeLSTM<hidden_size=4"
POOL = "kernel_shape=[3,2], strides=[2,3], pads=[1,0,1,1]"

# Each case is how many outputs to ask for, and a node.
RUN = [
    (1, "Attention<num_heads=2, qkv_hidden_sizes=[8,8,12]>(float[2,3,6], float[6,28], float[28])"),
    (2, "Attention<num_heads=2>(float[2,3,6], float[6,48], float[48])"),
    (2, "Attention<num_heads=2>(float[2,3,6], float[6,48], float[48], , float[2,2,2,5,8])"),
    (1, "BiasGelu(float[2,3], float[3])"),
    (1, "DequantizeLinear(int8[2,3], float[], int8[])"),
    (
        3,
        f"""{LSTM}>(float[5,2,3], int8[1,3,16], int8[1,4,16], , , , , ,
            float[1], int8[1], float[1], int8[1])""",
    ),
    (
        3,
        f"""{LSTM}, direction="bidirectional">(float[5,2,3], int8[2,3,16], int8[2,4,16], , , , , ,
            float[2], int8[2]=0, float[2], int8[2]=0)""",
    ),
    (1, "DynamicQuantizeMatMul(float[2,3,4], int8[4,5], float[])"),
    (
        3,
        """EmbedLayerNormalization(int32[2,3], , float[9,4], float[7,4], , float[4], float[4],
            int32[2,3])""",
    ),
    (1, "FastGelu(float[2,3], float[3])"),
    (1, 'FusedConv<activation="Relu", group=2, strides=[2,1]>(float[1,4,9,8], float[6,2,3,2])'),
    (1, 'FusedConv<auto_pad="SAME_UPPER", strides=[2]>(float[1,4,9], float[6,4,3])'),
    (1, 'FusedGemm<activation="Relu", transA=1, transB=1>(float[4,3], float[5,4])'),
    (1, "FusedMatMul<transA=1>(float[2,4,3], float[4,5])"),
    (1, "FusedMatMul<transB=1>(float[4], float[2,5,4])"),
    (1, "FusedMatMul<transBatchA=1, transBatchB=1>(float[3,2,6,4], float[4,2,6,5])"),
    (1, "FusedMatMul<transA=1, transBatchA=1>(float[4,2,3], float[2,4,5])"),
    (1, "GatherBlockQuantized<block_size=16>(uint8[5,16], int64[2,3], float[5,2])"),
    (1, "GatherBlockQuantized<block_size=16, bits=8>(uint8[5,32], int64[3], float16[5,2])"),
    (1, "GatherBlockQuantized<block_size=16, bits=2>(uint8[5,8], int64[3], float[5,2])"),
    (1, "GatherBlockQuantized<block_size=16, gather_axis=1>(int4[5,32], int64[3], float[5,2])"),
    (1, "Gelu(float[2,3])"),
    (3, f"{GQA}>(float[2,3,32], float[2,3,16], float[2,3,16], , , int32[2]=2, int32[]=3)"),
    (3, f"{GQA}>(float[2,1,64], , , {CACHE}, {CACHE}, int32[2]=5, int32[]=6)"),
    (4, f"{GQA}, qk_output=1>(float[2,1,64], , , {CACHE}, {CACHE}, int32[2]=2, int32[]=3)"),
    (1, "MatMulBnb4<K=32, N=6, block_size=16, quant_type=1>(float[2,32], uint8[96], float[12])"),
    (
        1,
        """MatMulBnb4<K=32, N=6, block_size=16, quant_type=1, transB=0>(float[2,6], uint8[96],
            float[12])""",
    ),
    (1, "MatMulIntegerToFloat(uint8[2,3,4], int8[4,5], float[], float[])"),
    (1, "MatMulNBits<K=32, N=6, bits=4, block_size=16>(float[2,3,32], uint8[6,2,8], float[6,2])"),
    (1, "MatMulNBits<K=32, N=6, bits=8, block_size=32>(float16[32], uint8[6,1,32], float16[6])"),
    (1, 'MoE<k=1, activation_type="relu">(float[3,8], float[3,2], float[2,16,8], , float[2,8,16])'),
    (3, "MultiHeadAttention<num_heads=2>(float[2,3,16], float[2,4,16], float[2,4,16])"),
    (1, "MultiHeadAttention<num_heads=2>(float[2,3,16], float[2,4,16], float[2,4,24])"),
    (1, f"MultiHeadAttention<num_heads=2>(float[2,3,16], {CACHE}, {CACHE})"),
    (4, f"MultiHeadAttention<num_heads=2>({'float[2,3,16], ' * 3} , , , {CACHE}, {CACHE})"),
    (
        4,
        f"""MultiHeadAttention<num_heads=2>({"float[2,1,16], " * 3} , , , {CACHE}, {CACHE},
            int32[1]=2, int32[2,1,5]=0)""",
    ),
    (1, f"NhwcMaxPool<{POOL}, dilations=[2,1]>(uint8[1,8,9,3])"),
    (1, f"NhwcMaxPool<{POOL}, ceil_mode=1>(uint8[1,8,9,3])"),
    (
        2,
        """QAttention<num_heads=2>(uint8[2,3,6], int8[6,48], float[48], float[], float[], , , ,
            float[2,2,2,5,8])""",
    ),
    (
        2,
        """QEmbedLayerNormalization(int32[2,3], , uint8[9,4], uint8[7,4], , uint8[4], uint8[4], ,
            float[], float[], , float[], float[], uint8[], uint8[], , uint8[], uint8[])""",
    ),
    (1, f"QGemm<transB=1>(uint8[3,4], {Q}, uint8[5,4], {Q})"),
    (1, f"QGemm<transA=1>(uint8[4,3], {Q}, uint8[4,5], {Q}, , {Q})"),
    (1, f"QLinearAdd(uint8[3,1], {Q}, uint8[2,1,5], {Q}, {Q})"),
    (1, f"QLinearAveragePool<{POOL}, ceil_mode=1>(uint8[1,3,8,9], {Q}, {Q})"),
    (1, f"QLinearAveragePool<{POOL}, channels_last=1>(uint8[1,8,9,3], {Q}, {Q})"),
    (1, f"QLinearConcat<axis=-1>({Q}, uint8[2,3], {Q}, uint8[2,4], {Q}, uint8[2,1], {Q})"),
    (1, f"QLinearConv<strides=[2,1]>(uint8[1,4,9,8], {Q}, uint8[6,4,3,2], {Q}, {Q})"),
    (1, f"QLinearConv<channels_last=1>(uint8[1,9,8,4], {Q}, uint8[6,4,3,2], {Q}, {Q})"),
    (1, f"QLinearGlobalAveragePool<channels_last=0>(uint8[2,3,8,9], {Q}, {Q})"),
    (1, f"QLinearGlobalAveragePool<channels_last=1>(uint8[2,8,9,3], {Q}, {Q})"),
    (1, f"QLinearLeakyRelu(uint8[2,3], {Q}, {Q})"),
    (1, f"QLinearMul(uint8[3,1], {Q}, uint8[5], {Q}, {Q})"),
    (1, f"QLinearSigmoid(uint8[2,3], {Q}, {Q})"),
    (1, f"QLinearSoftmax<opset=13>(uint8[2,3], {Q}, {Q})"),
    (
        1,
        """QMoE<k=1, activation_type="swiglu", swiglu_fusion=1, expert_weight_bits=8>(float[3,32],
            float[3,2], uint8[2,128,32], float[2,128], , uint8[2,32,64], float[2,32])""",
    ),
    (1, "QuantizeLinear(float[2,3], float[], int16[])"),
    (1, "QuantizeLinear(float[2,3], float[])"),
    (1, "QuickGelu(float[2,3])"),
    (1, "RotaryEmbedding(float[2,3,16], int64[2,3], float[9,4], float[9,4])"),
    (4, "SkipLayerNormalization(float[2,3,4], float[3,4], float[4], float[4])"),
    (4, "SkipSimplifiedLayerNormalization(float16[2,3,4], float16[2,3,4], float16[4])"),
    (2, "SimplifiedLayerNormalization<axis=1>(float[2,3,4], float[3,4])"),
    (2, "SimplifiedLayerNormalization(double[2,3,4], double[4])"),
]

# These have no kernel for a CPU, so their schemas' shape inference stands in for a run.
INFER = [
    (1, "BiasAdd(float[2,3,4], float[4], float[2,3,4])"),
    (1, "BiasSoftmax<is_inner_broadcast=0>(float[2,3,4], float[3,4])"),
    (1, "BiasSplitGelu(float[2,3,8], float[8])"),
    (1, "GemmFastGelu(float[2,3,4], float[4,5])"),
    (1, "GroupNorm<activation=0, groups=2>(float[1,3,5,4], float[4], float[4])"),
    (1, "NhwcConv<kernel_shape=[3,2], strides=[2,1]>(float[1,9,8,4], float[6,3,2,4])"),
    (2, "SkipGroupNorm<activation=0, groups=2>(float[1,3,5,4], float[4], float[4], float[1,4])"),
]


def build(outputs, text):
    """A model of one node. Its first input may be replaced, which keeps it from being folded."""
    head, _, arguments = text.rstrip(", )").partition("(")
    domain = "" if head.startswith("Simplified") else "com.microsoft."
    node = onnx.parser.parse_node(f"y = {domain}{head}()")
    node.output[:] = [f"y{i}" for i in range(outputs)]
    tensors = []
    for i, argument in enumerate(re.split(r",\s", arguments)):
        node.input.append(f"x{i}" if argument.strip() else "")
        if match := re.search(r"(\w+)\[(.*)\]=?(\d*)", argument):
            number = onnx.TensorProto.DataType.Value(match[1].upper())
            shape = [int(n) for n in re.findall(r"\d+", match[2])]
            data = np.full(shape, int(match[3] or 1), helper.tensor_dtype_to_np_dtype(number))
            tensors.append(numpy_helper.from_array(data, f"x{i}"))
    first = tensors[0]
    graph = helper.make_graph([node], "g", [], [], tensors)
    graph.input.append(helper.make_tensor_value_info(first.name, first.data_type, first.dims))
    if head.startswith("MultiHeadAttention") and outputs == 4:
        graph.value_info.append(helper.make_tensor_value_info("y3", onnx.TensorProto.FLOAT, None))
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def run(model):
    names = model.graph.node[0].output
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return execute_plan.open_session(model).run(None, {})


def infer(model):
    """Folding a Shape node leaves the operator unused, so it needs no kernel."""
    for name in model.graph.node[0].output:
        model.graph.node.append(helper.make_node("Shape", [name], [f"{name}.shape"]))
        model.graph.output.append(onnx.ValueInfoProto(name=f"{name}.shape"))
    onnxruntime.set_default_logger_severity(3)
    shapes = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {})
    return [np.empty(shape, np.float32) for shape in shapes]


class FusedRulesTest(PlanTest):
    def compare(self, cases, reference):
        for case in cases:
            with self.subTest(case[1]):
                model = build(*case)
                expected = {}
                for i, result in enumerate(reference(build(*case))):
                    expected[f"y{i}"] = result.nbytes
                    # A plan has only sizes, so each dimension becomes a tensor's length.
                    for axis, length in enumerate(result.shape):
                        name = f"y{i}_{axis}"
                        expected[name] = 4 * length
                        texts = [
                            f"{name}_dim = Shape<start={axis}, end={axis + 1}>(y{i})",
                            f"{name} = ConstantOfShape({name}_dim)",
                        ]
                        model.graph.node.extend(map(onnx.parser.parse_node, texts))
                sizes = {t["name"]: t["size"] for t in plan(self.save(model))["tensors"]}
                self.assertEqual({name: sizes[name] for name in expected}, expected)

    def test_sizes_equal_those_of_a_run(self):
        self.compare(RUN, run)

    def test_sizes_equal_those_of_the_schemas(self):
        self.compare(INFER, infer)

    def test_a_shared_cache_keeps_its_length(self):
        text = """Attention<num_heads=2, past_present_share_buffer=1>(float[1,3,6], float[6,48],
            float[48], , float[2,1,2,5,8], , int32[1])"""
        self.assertEqual(plan(self.save(build(2, text)))["tensors"][-1]["size"], 160 * 4)

    def test_statistics_have_the_stash_type(self):
        model = build(2, "SimplifiedLayerNormalization<stash_type=11>(double[3,4], double[4])")
        self.assertEqual(plan(self.save(model))["tensors"][-1]["size"], 3 * 8)

    def test_an_ambiguous_window_is_not_guessed(self):
        with self.assertRaises(subprocess.CalledProcessError):
            plan(self.save(build(1, "NhwcConv(float[1,9,8,4], float[6,3,2,4])")))


if __name__ == "__main__":
    unittest.main()
