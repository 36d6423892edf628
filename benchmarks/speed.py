"""Every feature through Python, the command and the page, beside GFPGAN in the same run.

python benchmarks/speed.py DATA RECOGNISER PEER_PYTHON
"""

import itertools
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from peers import best_of
from timing import command, page, peer

import lineament

COUNT = 60
_PAGE_OPTIONS = {"method", "aligned", "boundary", "detail", "psf", "gain", "burst"}


@dataclass
class Job:
    title: str
    inputs: list[Path]
    """Python and the page take the first; the command takes all, and then the first from cold."""
    options: dict = field(default_factory=dict)

    @property
    def first(self):
        return self.inputs if "burst" in self.options else self.inputs[:1]

    def in_python(self, out):
        options = dict(self.options)
        lens = {k: options.pop(k) for k in ("psf", "boundary", "transfer", "gain") if k in options}
        camera = lineament.lensless_camera(**lens) if lens else None
        call = {k: options.pop(k) for k in ("aligned", "burst") if k in options}
        restorer = lineament.Restorer(lineament.Settings(**options))
        source = self.first if "burst" in call else self.first[0]
        faces = len(restorer.restore(source, camera, **call).faces)
        return faces, best_of(2, lambda: restorer.restore(source, camera, **call).save(out))

    def by_command(self, out):
        flags = [[f"--{k}"] if v is True else [f"--{k}", v] for k, v in self.options.items()]
        call = "restore", *itertools.chain(*flags), "-o"
        cold, memory = command(*call, out / "one", *self.first)
        if self.first == self.inputs:
            return None, cold, memory
        whole, _ = command(*call, out / "all", *self.inputs)
        return (whole - cold) / (len(self.inputs) - 1), cold, memory

    def on_page(self, round_trip):
        options = self.options
        if set(options) - _PAGE_OPTIONS:
            return None
        fields = [("pictures", path) for path in self.first]
        fields += [(k, str(options[k])) for k in ("method", "aligned", "boundary") if k in options]
        fields += [("camera", options["psf"])] if "psf" in options else []
        fields += [("synthesise", "on")] * options.get("detail", 1)
        return best_of(2, lambda: round_trip(fields))


def jobs(data, recogniser, folder):
    faces = sorted((data / "test/ffhq256").iterdir())[:COUNT]

    def simulated(condition, count):
        command("simulate", *faces[:count], "--condition", condition, "-o", folder / condition)
        return sorted(p for p in (folder / condition).rglob("*.*") if p.name != "mask.png")

    small, aligned = simulated("clean-32", COUNT), {"aligned": True}
    mask = aligned | {"psf": data / "test/mask.png", "boundary": "circular", "gain": 1}
    paper = mask | {"transfer": "display", "method": "template", "recogniser": recogniser}
    radial = data / "real/radial-mask"
    room = [path for path in simulated("room", 6) if not path.name.startswith("psf")]
    return [
        Job("Distant, 32 pixels", small, aligned),
        Job("The same, with finding and the scene", small[:30]),
        Job("`--detail 0`", small, aligned | {"detail": 0}),
        Job("`uhsr`", small[:20], aligned | {"method": "uhsr"}),
        Job("`--map --variants 2`", small[:10], aligned | {"map": True, "variants": 2}),
        Job("Sharp, 1024 pixels", sorted((data / "test/ffhq1024").iterdir()), aligned),
        Job("Lensless, 256×256", simulated("dim", 30), mask),
        Job("`template`", simulated("paper", 2), paper),
        Job(
            "Lensless, real, 1936×1464",
            sorted(radial.glob("00006-*ms.*")),
            {"psf": radial / "psf.tiff"},
        ),
        Job("Lensless, in a room, 320×240", room, {"psf": next((folder / "room").rglob("psf*"))}),
        Job("A burst of 16", simulated("burst-44", 1), aligned | {"burst": True}),
        Job("A group photo", [next((data / "real/photos").glob("solvay*"))]),
        Job("A clip", [next((data / "real/videos").glob("sign-book*"))]),
    ]


def main(data, recogniser, python, folder):
    before, rows = peer(python, "gfpgan"), []
    with page() as round_trip:
        for number, job in enumerate(jobs(data, recogniser, folder)):
            out = folder / f"out{number}"
            faces, in_python = job.in_python(out)
            in_folder, cold, memory = job.by_command(out)
            times = in_folder, in_python, job.on_page(round_trip), cold
            rows.append((job.title, faces, times, memory))
    gfpgan = min(before, peer(python, "gfpgan"))
    print(f"GFPGAN's network: {gfpgan:.2f} s; lineament --help: {command('--help')[0]:.2f} s\n")
    print("| Input | Faces | Command, in a folder | Python | Page | Command, from cold | MB |")
    for title, faces, times, memory in rows:
        cells = [f"{t:.3g} ({faces * gfpgan / t:.1f}×)" if t else "" for t in times]
        print("|", " | ".join([title, str(faces), *cells, f"{memory:.0f}"]), "|")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), sys.argv[2], sys.argv[3], Path(scratch))
