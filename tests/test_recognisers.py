from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from helpers import tensor
from onnx import TensorProto, helper, numpy_helper

import lineament
from lineament.networks.graph import Graph
from lineament.networks.mapping import Mapping
from lineament.networks.recogniser import Recogniser
from lineament.networks.store import Networks
from lineament.pixels import middle, resize


class Builder:
    def __init__(self):
        self.nodes, self.constants, self.rng = [], [], np.random.default_rng(0)

    def add(self, kind, *inputs, **options):
        names = []
        for value in inputs:
            if not isinstance(value, str):
                array = np.asarray(value)
                array = array.astype(np.float32) if array.dtype.kind == "f" else array
                self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
            names.append(value if isinstance(value, str) else self.constants[-1].name)
        self.nodes.append(helper.make_node(kind, names, [f"t{len(self.nodes)}"], **options))
        return self.nodes[-1].output[0]

    def conv(self, x, inputs, outputs, size=3, stride=1):
        weight = self.rng.normal(0, 1 / (size * inputs**0.5), (outputs, inputs, size, size))
        return self.add("Conv", x, weight, strides=[stride] * 2, pads=[size // 2] * 4)

    def norm(self, x, width):
        scale, variance = self.rng.uniform(0.5, 1.5, (2, width))
        bias, mean = self.rng.normal(0, 0.2, (2, width))
        return self.add("BatchNormalization", x, scale, bias, mean, variance, epsilon=2e-5)

    def model(self, shape=(3, 112, 112), opset=17):
        ends = [
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, size)]
            for name, size in (("x", ("n", *shape)), (self.nodes[-1].output[0], None))
        ]
        graph = helper.make_graph(self.nodes, "g", *ends, self.constants)
        return helper.make_model(
            graph, ir_version=8, opset_imports=[helper.make_opsetid("", opset)]
        )


def iresnet(scales_itself=False, last=None):
    net, x, width = Builder(), "x", 8
    if scales_itself:
        x = net.add("Mul", net.add("Sub", x, [127.5]), [1 / 127.5])
    x = net.add("PRelu", net.norm(net.conv(x, 3, 8), 8), net.rng.uniform(0, 0.4, (8, 1, 1)))
    for wider, stride in ((8, 2), (8, 1), (16, 2), (16, 2), (32, 2)):
        y = net.norm(net.conv(net.norm(x, width), width, wider), wider)
        y = net.add("PRelu", y, net.rng.uniform(0, 0.4, (wider, 1, 1)))
        y = net.norm(net.conv(y, wider, wider, stride=stride), wider)
        x = net.norm(net.conv(x, width, wider, 1, stride), wider) if stride > 1 else x
        x, width = net.add("Add", x, y), wider
    x = net.add("Flatten", net.add("Dropout", net.norm(x, 32)))
    x = net.add("Gemm", x, net.rng.normal(0, 0.03, (512, 32 * 49)), np.zeros(512), transB=1)
    x = net.norm(x, 512)
    if last:
        net.add(last, x)
    return net.model()


def saved(model, path, **options):
    onnx.save(model, path, **options)
    return path


def test_iresnet_matches_onnx_runtime_and_has_gradients(tmp_path, face):
    recogniser = Recogniser(saved(iresnet(), tmp_path / "r.onnx"))
    crop = (0.1 + 0.8 * middle(tensor(face))).requires_grad_()
    ours = recogniser.differentiable(crop)
    assert ours.detach().numpy() == pytest.approx(
        recogniser.template_of_middle(crop.detach()), abs=1e-5
    )
    (gradient,) = torch.autograd.grad(ours[0], crop)
    step = 0.002 * gradient / gradient.abs().max()
    up, down = (recogniser.template_of_middle(crop.detach() + s)[0] for s in (step, -step))
    assert (up - down) / 2 == pytest.approx(float((gradient * step).sum()), rel=0.05)


@pytest.mark.parametrize("name", ["ms1m", "casia"])
def test_real_files_match_onnx_runtime(name, shared, face):
    recogniser = Recogniser(shared / f"models/arcface-{name}.onnx")
    ours = recogniser.differentiable(middle(tensor(face))).numpy()
    assert ours == pytest.approx(recogniser.template(tensor(face)), abs=1e-4)


def test_scaling(tmp_path, face):
    plain = saved(iresnet(), tmp_path / "plain.onnx")
    own = Recogniser(saved(iresnet(scales_itself=True), tmp_path / "own.onnx"))
    assert (own.scaling, Recogniser(plain).scaling) == ("bytes", "signed")
    expected = Recogniser(plain).template(tensor(face))
    assert own.template(tensor(face)) == pytest.approx(expected, abs=1e-4)
    assert Recogniser(plain, "unit").template(tensor(face) / 2 + 0.5) == pytest.approx(
        Recogniser(plain).template(tensor(face) / 4 + 0.75), abs=1e-3
    )


def test_bgr_file_gives_the_template_of_its_rgb_twin(tmp_path, face):
    rgb, model = Recogniser(saved(iresnet(), tmp_path / "rgb.onnx")), iresnet()
    first = model.graph.initializer[0]
    first.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(first)[:, ::-1], first.name))
    path, crop = saved(model, tmp_path / "bgr.onnx"), middle(tensor(face))
    bgr, expected = Recogniser(path, "signed-bgr"), rgb.template_of_middle(crop)
    assert bgr.template_of_middle(crop) == pytest.approx(expected, abs=1e-5)
    assert bgr.differentiable(crop).numpy() == pytest.approx(expected, abs=1e-5)
    assert Recogniser(path).template_of_middle(crop) != pytest.approx(expected, abs=1e-3)


def test_each_channel_order_has_its_own_mapping(offline, tmp_path, monkeypatch):
    monkeypatch.setattr("lineament.networks.store.fit_mapping", lambda *_: Mapping(512, 16))
    files = {
        "recogniser": saved(iresnet(), tmp_path / "r.onnx"),
        "generator": Path(__file__).with_name("stylegan") / "stylegan2.pkl",
    }
    for scaling in ("signed", "auto", "signed-bgr"):
        assert Networks(torch.device("cpu"), scaling=scaling, **files).mapping
    assert len(list((tmp_path / "cache").glob("mapping-*"))) == 2


@pytest.mark.parametrize("shape", [(3, 768, 768), (1, 24, 24), (3, 112, 150)])
def test_gradient_is_torchs_own_without_the_step_that_mps_lacks(shape, tmp_path):
    recogniser = Recogniser(saved(iresnet(), tmp_path / "r.onnx"))
    crop = torch.rand(shape, generator=torch.Generator().manual_seed(0)).requires_grad_()

    def gradient(picture):
        value = recogniser.differentiable(picture)[0]
        with torch.autograd.profiler.profile() as profile:
            (result,) = torch.autograd.grad(value, crop)
        return result, any("_aa_backward" in event.name for event in profile.function_events)

    ours, ours_needs_it = gradient(crop)
    theirs, theirs_needs_it = gradient(resize(crop, (112, 112)))
    assert (ours - theirs).norm() < 1e-3 * theirs.norm()
    assert (ours_needs_it, theirs_needs_it) == (False, True)


def test_weights_beside_the_graph(tmp_path, face):
    path = saved(iresnet(), tmp_path / "r.onnx", save_as_external_data=True, location="r.data")
    recogniser = Recogniser(path)
    ours = recogniser.differentiable(middle(tensor(face))).numpy()
    assert ours == pytest.approx(recogniser.template(tensor(face)), abs=1e-5)


def test_an_unsupported_operator_is_named_and_can_still_judge(tmp_path, face):
    recogniser = Recogniser(saved(iresnet(last="Softsign"), tmp_path / "r.onnx"))
    assert recogniser.template(tensor(face)).shape == (512,)
    with pytest.raises(lineament.ModelError, match=r"r\.onnx.*not supported: Softsign"):
        recogniser.differentiable(tensor(face))


def test_files_of_another_kind(shared, hopper, tmp_path):
    net = Builder()
    net.add("Relu", "x")
    for path in (shared / "models/yunet.onnx", hopper, saved(net.model(), tmp_path / "relu.onnx")):
        with pytest.raises(lineament.ModelError, match="expected an ONNX file that turns N×3×112"):
            Recogniser(path)


KERNEL = np.linspace(-1, 1, 54).reshape(2, 3, 3, 3)
POOL = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]}


@pytest.mark.parametrize(
    ("kind", "inputs", "options"),
    [
        ("AveragePool", (), POOL),
        ("AveragePool", (), POOL | {"count_include_pad": 1}),
        ("MaxPool", (), POOL),
        ("Conv", (KERNEL,), {"auto_pad": "SAME_UPPER", "strides": [2, 2]}),
        ("Conv", (KERNEL,), {"auto_pad": "SAME_LOWER", "strides": [2, 2]}),
        ("Conv", (KERNEL,), {"pads": [0, 1, 2, 0], "dilations": [2, 1]}),
        ("Clip", (-0.5, 0.25), {}),
        ("Concat", ("x",), {"axis": -1}),
        ("Div", (3.0,), {}),
        ("Expand", ([2, 1, 1, 1, 1],), {}),
        ("Gather", ([2, -3],), {"axis": 1}),
        ("GlobalAveragePool", (), {}),
        ("HardSigmoid", (), {"alpha": 0.3}),
        ("HardSwish", (), {}),
        ("LeakyRelu", (), {}),
        ("LpNormalization", (), {"axis": 1}),
        ("MatMul", (np.eye(8)[::-1],), {}),
        ("Pow", (2.0,), {}),
        ("ReduceL2", (), {"axes": [1]}),
        ("ReduceMean", (), {"axes": [2, 3], "keepdims": 0}),
        ("ReduceSum", ([-1],), {}),
        ("Reshape", ([0, -1],), {}),
        ("Sigmoid", (), {}),
        ("Slice", ([-1], [-9], [1], [-1]), {}),
        ("Squeeze", ([0],), {}),
        ("Transpose", (), {"perm": [0, 2, 3, 1]}),
        ("Unsqueeze", ([1, -1],), {}),
    ],
)
def test_operators_match_onnx_runtime(kind, inputs, options):
    net = Builder()
    net.add(kind, "x", *inputs, **options)
    model, x = net.model((3, 7, 8)), net.rng.standard_normal((1, 3, 7, 8), np.float32)
    (expected,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})
    ours = Graph(model, torch.device("cpu"))(torch.from_numpy(x)).numpy()
    np.testing.assert_allclose(ours, expected, atol=1e-5, strict=True)
