"""The graph builder's layers against NumPy, and the real network against transformers' recorded output."""

import threading

import cv2
import numpy as np
import pytest
from scipy.special import softmax
from skimage import data

from segmentation.base.bands import Monitor
from segmentation.base.errors import CancelledError
from segmentation.network.graph_builder import GraphBuilder
from segmentation.network.image_encoder import ImageEncoder, _add_self_attention
from segmentation.network.loading import load_component
from segmentation.network.mask_decoder import MaskDecoder
from segmentation.network.runtime import GraphSession
from segmentation.network.weights import WeightsFile


def create_weights(**shapes):
    rng = np.random.default_rng(0)
    weights = {}
    for name, shape in shapes.items():
        weights[f"{name}.weight"] = rng.normal(0, shape[1] ** -0.5, shape).astype(np.float32)
        weights[f"{name}.bias"] = rng.normal(0, 0.5, shape[0]).astype(np.float32)
    return weights


def run_layer(graph, add_layer, values):
    output = add_layer(graph.add_input("values", [None] * (values.ndim - 1) + [values.shape[-1]]))
    return GraphSession(graph.serialize_model([output])).run_graph({"values": values})[0]


@pytest.mark.parametrize(("quantize", "tolerance"), [(False, 1e-5), (True, 0.1)])
def test_linear_layer_matches_numpy(quantize, tolerance):
    weights = create_weights(layer=(20, 64))
    values = np.random.default_rng(1).normal(size=(3, 5, 64)).astype(np.float32)
    graph = GraphBuilder(weights, quantize=quantize)
    actual = run_layer(graph, lambda tensor: graph.add_linear(tensor, "layer"), values)
    np.testing.assert_allclose(
        actual, values @ weights["layer.weight"].T + weights["layer.bias"], atol=tolerance
    )


@pytest.mark.parametrize(
    ("window", "downsample"), [(4, False), (4, True), (14, False), (14, True), (7, False)]
)
def test_window_attention_matches_projection_of_zero_padded_windows(window, downsample):
    weights = create_weights(**{"block.attn.qkv": (288, 96), "block.attn.proj": (96, 96)})
    values = np.random.default_rng(1).normal(size=(16, 32, 96)).astype(np.float32)
    graph = GraphBuilder(weights)
    actual = run_layer(graph, lambda x: _add_self_attention(graph, x, "block", window, downsample), values)

    padded = np.pad(values, [(0, -16 % window), (0, -32 % window), (0, 0)])
    projected = padded @ weights["block.attn.qkv.weight"].T + weights["block.attn.qkv.bias"]
    stride = 2 if downsample else 1
    for y, x in np.ndindex(16 // stride, 32 // stride):
        top, left = y * stride // window * window, x * stride // window * window
        _, keys, cells = np.split(projected[top : top + window, left : left + window].reshape(-1, 288), 3, 1)
        query = projected[y * stride : (y + 1) * stride, x * stride : (x + 1) * stride, :96].max(axis=(0, 1))
        attended = softmax(keys @ query / 96**0.5) @ cells
        expected = weights["block.attn.proj.weight"] @ attended + weights["block.attn.proj.bias"]
        np.testing.assert_allclose(actual[y, x], expected, atol=1e-4)


def test_serialized_model_is_read_back_by_onnx():
    import onnx  # Slow to import.

    graph, constant = GraphBuilder({}), np.arange(-300, 300, dtype=np.float32).reshape(200, 3).T
    attributes = {"axis": -1, "epsilon": 0.25, "mode": "edge", "perm": [2**40, 0]}
    output = graph.add_node("Gelu", graph.add_input("x", [None, 3], np.uint8), constant, "", **attributes)
    model = onnx.load_from_string(graph.serialize_model([output]))
    (node,), (initializer,) = model.graph.node, model.graph.initializer
    assert (node.op_type, node.domain, node.input) == ("Gelu", "com.microsoft", ["x", initializer.name, ""])
    assert list(node.attribute) == [onnx.helper.make_attribute(*item) for item in attributes.items()]
    np.testing.assert_array_equal(onnx.numpy_helper.to_array(initializer), constant, strict=True)
    assert model.graph.input[0] == onnx.helper.make_tensor_value_info("x", onnx.TensorProto.UINT8, [None, 3])
    assert {opset.domain: opset.version for opset in model.opset_import} == {"": 18, "com.microsoft": 1}


def test_float_network_matches_transformers(real_model):
    image = np.ascontiguousarray(data.astronaut()[:256:2, 64:448:2])
    embedding = ImageEncoder(WeightsFile(real_model), quantize=False).encode_image(image)
    mask_logits = np.linspace(-4, 4, 32 * 48, dtype=np.float32).reshape(32, 48)
    masks = load_component(MaskDecoder).decode_masks(
        embedding, [(0.4, 0.5), (0.9, 0.2)], [1, 0], mask_logits=mask_logits
    )
    # From `Sam2Model` of transformers 5.27.
    np.testing.assert_allclose(masks.iou_scores[1:], [0.579, 0.311, 0.516], atol=2e-3)
    np.testing.assert_allclose(
        masks.logits[1:, 15, [19, 40]], [[2.18, -1.08], [0.27, -4.79], [1.27, -2.46]], atol=2e-2
    )


def test_encoding_can_be_cancelled(real_model):
    encoder, cancel = load_component(ImageEncoder), threading.Event()
    image = cv2.resize(data.coffee(), (1024, 1024))
    threading.Timer(0.05, cancel.set).start()
    with pytest.raises(CancelledError):
        encoder.encode_image(image, Monitor(cancel=cancel))
    assert encoder.encode_image(image[:64, :96]).features.shape == (4, 6, 256)
