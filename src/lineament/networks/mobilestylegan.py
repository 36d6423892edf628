"""MobileStyleGAN's weights, read from its author's wheel without running any of it.

The wheel holds two OpenVINO graphs (IR 10): an XML file of layers and edges, in which each
`Const` layer points into a file of raw values.
"""

import zipfile
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import torch
from torch import Tensor


class _Graph:
    def __init__(self, wheel: zipfile.ZipFile, name: str) -> None:
        root = ElementTree.fromstring(wheel.read(f"random_face/data/{name}.xml"))
        self.values = wheel.read(f"random_face/data/{name}.bin")
        self.layers = {layer.attrib["id"]: layer for layer in root.iterfind("layers/layer")}
        self.ids = {layer.attrib["name"]: id_ for id_, layer in self.layers.items()}
        self.inputs: dict[str, list[str]] = defaultdict(list)
        self.outputs: dict[str, list[str]] = defaultdict(list)
        for edge in sorted(root.iterfind("edges/edge"), key=lambda e: int(e.attrib["to-port"])):
            self.inputs[edge.attrib["to-layer"]].append(edge.attrib["from-layer"])
            self.outputs[edge.attrib["from-layer"]].append(edge.attrib["to-layer"])

    def of_type(self, kind: str, ids: list[str]) -> list[str]:
        return [id_ for id_ in ids if self.layers[id_].attrib["type"] == kind]

    def tensor(self, id_: str) -> Tensor:
        place = self.layers[id_].findall("data")[0].attrib
        values = np.frombuffer(self.values, "<f4", int(place["size"]) // 4, int(place["offset"]))
        return torch.from_numpy(values.copy())

    def named(self, name: str) -> Tensor:
        return self.tensor(self.ids[name])

    def kernel_and_noise(self, bias: str) -> tuple[Tensor, Tensor]:
        """The two nameless constants in (convolution + noise) + bias."""
        noisy = self.inputs[self.outputs[self.ids[bias]][0]][0]
        convolution, noise = self.inputs[noisy]
        return self.tensor(self.inputs[convolution][1]), self.tensor(noise)


def read_wheel(path: Path) -> dict[str, Tensor]:
    """Flat tensors, under the names that `Generator` gives its parameters."""
    with zipfile.ZipFile(path) as wheel:
        mapping, synthesis = _Graph(wheel, "MappingNetwork"), _Graph(wheel, "SynthesisNetwork")
    weights = {}
    for index, product in enumerate(mapping.of_type("MatMul", list(mapping.layers))):
        bias = mapping.inputs[mapping.of_type("Add", mapping.outputs[product])[0]][1]
        weights[f"mapping.{index}.weight"] = mapping.tensor(mapping.inputs[product][1])
        weights[f"mapping.{index}.bias"] = mapping.tensor(mapping.inputs[bias][0])

    linear = {
        "stem_modulation": "m.conv1.conv.modulation",
        "head_modulation": "m.layers.6.to_img.conv.modulation",
    }
    plain = {
        "constant": "m.input.input",
        "stem.bias": "m.conv1.bias",
        "head.weight": "m.layers.6.to_img.conv.weight",
        "head.bias": "m.layers.6.to_img.bias",
    }
    weights["stem.weight"], weights["stem_noise"] = synthesis.kernel_and_noise("m.conv1.bias")
    for block in range(7):
        linear[f"blocks.{block}.modulation"] = f"m.layers.{block}.up.modulation"
        for conv in ("conv1", "conv2"):
            ours, theirs = f"blocks.{block}.{conv}", f"m.layers.{block}.{conv}"
            linear[f"{ours}.modulation"] = f"{theirs}.conv.modulation"
            plain[f"{ours}.depthwise"] = f"{theirs}.conv.weight_dw"
            plain[f"{ours}.bias"] = f"{theirs}.bias"
            kernel, noise = synthesis.kernel_and_noise(f"{theirs}.bias")
            weights[f"{ours}.pointwise"], weights[f"{ours}.noise"] = kernel, noise
    for ours, theirs in linear.items():
        plain |= {f"{ours}.{part}": f"{theirs}.{part}" for part in ("weight", "bias")}
    return weights | {ours: synthesis.named(theirs) for ours, theirs in plain.items()}
