"""Another tool's restorer as the source of texture."""

import hashlib
import json

import numpy as np
import onnx
import pytest
from helpers import identity, psnr, shrink, tensor
from PIL import Image

import lineament
from lineament import Restorer, Settings


def onnx_file(path, signature, body):
    text = f'<ir_version: 9, opset_import: ["" : 17]> restorer {signature} {{ {body} }}'
    onnx.save(onnx.parser.parse_model(text), path)
    return path


@pytest.fixture
def weighted(tmp_path):
    """As CodeFormer is exported: a weight in double precision, and more outputs than the face."""
    signature = "(float[1,3,256,256] x, double w) => (float[1,3,256,256] y, float k)"
    return onnx_file(tmp_path / "w.onnx", signature, "k = Cast<to=1>(w) y = Mul(x, k)")


def test_a_restorer_that_draws_someone_else_does_not_change_the_person(plain, face, hopper, judge):
    stranger = tensor(plain.restore(hopper).faces[0].array)[None] * 2 - 1
    restorer = Restorer(Settings(texture=lambda _: (stranger, [])), plain.networks)
    for side in (32, 64):
        fused, inferred = (
            x.restore(shrink(face, side), aligned=True).faces[0] for x in (restorer, plain)
        )
        assert fused.level == "synthesised"
        assert identity(judge, fused.array, face) > identity(judge, inferred.array, face) - 0.02


def test_a_restorer_that_knows_the_truth_brings_its_detail(plain, face):
    truth = tensor(shrink(face, 512))[None] * 2 - 1
    restorer = Restorer(Settings(texture=lambda _: truth.numpy()), plain.networks)
    fused, inferred = (x.restore(shrink(face, 32), aligned=True) for x in (restorer, plain))
    assert psnr(fused.faces[0].array, face) > psnr(inferred.faces[0].array, face) + 1


def test_a_file_needs_no_generator_and_is_named_by_its_hash(cli, face, weighted, tmp_path, offline):
    shrink(face, 44).save(tmp_path / "x.png")
    command = "restore", tmp_path / "x.png", "--texture", weighted, "-o", tmp_path / "out"
    assert cli(*command)[0] == 0
    models = lineament.read_record(tmp_path / "out/x.json").models
    assert models["texture"] == hashlib.sha256(weighted.read_bytes()).hexdigest()
    assert "generator" not in models
    assert "already done" in cli(*command)[1][0]


@pytest.mark.parametrize(
    ("signature", "body"),
    [
        ("(float[1,3,112,112] x) => (float[1,3,112,112] y)", "y = Identity(x)"),
        ("(float[1,512,512,3] x) => (float[1,512,512,3] y)", "y = Identity(x)"),
        ("(float[1,1,512,512] x) => (float[1,1,512,512] y)", "y = Identity(x)"),
        ("(float[N,3,H,W] x) => (float[N,3,1,1] y)", "y = GlobalAveragePool(x)"),
    ],
)
def test_a_file_of_another_shape_is_refused_with_what_was_expected(tmp_path, signature, body):
    with pytest.raises(lineament.ModelError, match="1×3×S×S"):
        Restorer(Settings(texture=onnx_file(tmp_path / "x.onnx", signature, body)))


def test_evaluate_scores_it_alone_and_fused(cli, face, weighted, shared, tmp_path):
    face.save(tmp_path / "f.png")
    judge, out = shared / "models/arcface-ms1m.onnx", tmp_path / "out"
    choices = "--conditions", "clean-64", "--methods", "linear", "--recogniser", judge
    assert cli("evaluate", tmp_path / "f.png", *choices, "--texture", weighted, "-o", out)[0] == 0
    rows = {
        row["method"]: row for row in json.loads((out / "evaluation.json").read_text())["summary"]
    }
    faded = (np.asarray(shrink(shrink(face, 64), 256)) - 127.5) * 0.7 + 127.5
    alone = psnr(Image.fromarray(faded.round().astype(np.uint8)), face)
    assert rows["texture"]["psnr"] == pytest.approx(alone, abs=0.3)
    assert rows["textured"]["psnr"] > rows["linear"]["psnr"] > alone + 2
