"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
import tifffile
from PIL import Image

import lineament
from lineament.cameras.masks import contour_mask

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, *kinds):
    found = re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL)
    return [(kind, text.replace("\\\n", " ")) for kind, text in found if kind in kinds]


@pytest.fixture(scope="module")
def examples(tmp_path_factory, hopper):
    """The files that the manual speaks of."""
    folder = tmp_path_factory.mktemp("examples")
    portrait = Image.open(shutil.copy(hopper, folder / "portrait.jpg"))
    far = portrait.resize((72, 84))
    far.save(folder / "far.jpg")
    psf = np.pad(contour_mask(80, 10)[0], 40)
    camera = lineament.lensless_camera(psf, sensor=lineament.Sensor(1e5))
    frames = {
        "psf": psf,
        "capture": lineament.simulate(portrait, camera),
        "point/1": psf,
        "dark/1": 0 * psf,
    }
    for name, light in (frames | {"white/1": lineament.simulate(1 + 0 * psf, camera)}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        tifffile.imwrite(folder / f"{name}.tiff", (light.squeeze() * 3000 + 0.5).astype(np.uint16))
    (folder / "frames").mkdir()
    with av.open(str(folder / "clip.mp4"), "w") as clip:
        stream = clip.add_stream("libx264", 10, width=72, height=84)
        for number in range(5):
            far.rotate(number / 2, Image.BICUBIC).save(folder / f"frames/{number}.png")
            clip.mux(stream.encode(av.VideoFrame.from_image(far)))
        clip.mux(stream.encode())
    return folder


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "python", "console")], ids=lambda p: p.name
)
def test_examples_run(page, examples, restorer, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(examples, tmp_path / "here"))
    for kind, text in blocks(page, "python", "console", "toml"):
        if kind == "python":
            exec(text, {})
        elif kind == "toml":
            Path("example.toml").write_text(text)
            assert lineament.load_camera("example.toml").size == (160, 160)
        for line in text.splitlines() if kind == "console" else ():
            status, out, err = cli(*shlex.split(line, comments=True)[1:])
            assert (status, err) == (0, []), line
            assert " 0 faces" not in out[-1], line


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "sh")], ids=lambda p: p.name)
def test_commands_that_are_too_long_to_run_name_real_options(page, cli, monkeypatch):
    monkeypatch.setattr("typer.rich_utils.MAX_WIDTH", 200)
    monkeypatch.setenv("COLUMNS", "200")
    for line in "".join(text for _, text in blocks(page, "sh")).splitlines():
        if line.startswith("lineament "):
            words = line.split("#")[0].split()[1:]
            status, out, _ = cli(*words[: 2 if words[0] == "train" else 1], "--help")
            assert status == 0
            assert all(word in "".join(out) for word in words if word.startswith("--")), line


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\(([^)#:]+)(?:#([^)]+))?\)", page.read_text()):
        assert (page.parent / target).exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
