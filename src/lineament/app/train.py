"""`lineament train`: one subcommand per recipe."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from lineament.app import arguments as shared
from lineament.app.console import progress_bar, say, track
from lineament.app.lens import CameraOptions
from lineament.errors import SettingsError

if TYPE_CHECKING:
    from lineament.training.folder import TrainingFolder
    from lineament.training.loop import Plan, Recipe

app = typer.Typer(help="Train the networks. The same command goes on where it was stopped.")

Faces = Annotated[
    Path, Argument(exists=True, help="A folder of FFHQ-framed faces, or a file from 'train pack'.")
]
Steps = Annotated[
    int, Option(min=1, help="Steps in all; the rate falls to zero over the last 60%.")
]
Batch = Annotated[int, Option(min=1, help="Examples per step.")]
Minutes = Annotated[float | None, Option(min=0, help="Save and stop after this long.")]
Workers = Annotated[int, Option(min=0, help="Processes that make examples; a GPU needs several.")]
Compile = Annotated[bool, Option("--compile", help="Use torch.compile; needs a C++ compiler.")]
Start = Annotated[
    str | None,
    Option(
        metavar="WEIGHTS",
        help="Go on from trained weights: 'shipped', or another run's folder or file.",
        show_default="random weights",
    ),
]
Rate = Annotated[float, Option(min=1e-6, max=0.01, help="The highest learning rate.")]
Reuse = Annotated[
    int, Option(min=1, help="Use each example so often, so that a GPU need not wait for them.")
]
Grow = Annotated[
    bool, Option("--grow", help="Add layers that start at zero. They make restoring slower.")
]
SampleCount = Annotated[int, Option(min=2, help="How many of the generator's own faces to draw.")]


@app.command()
def refiner(
    faces: Faces,
    out: shared.Out,
    steps: Steps = 14500,
    batch: Batch = 12,
    minutes: Minutes = None,
    workers: Workers = 0,
    fuse: Compile = False,
    start: Start = None,
    rate: Rate = 6e-4,
    reuse: Reuse = 1,
    grow: Grow = False,
    samples: Annotated[
        int, Option(min=0, help="Also learn from so many of the generator's faces; for long runs.")
    ] = 0,
    only_resolution: Annotated[
        bool,
        Option("--only-resolution", help="Train only the part that gives measured_ipd."),
    ] = False,
    generator: shared.GeneratorFile = None,
    device: shared.Device = "auto",
    seed: shared.Seed = 0,
) -> None:
    """The refiner, on faces through random cameras of both kinds."""
    from lineament.training.folder import TrainingFolder
    from lineament.training.loop import Plan

    folder = TrainingFolder(out, device, seed, track, generator)
    plan = Plan(steps, batch, minutes, workers, seed, fuse, rate, reuse, grow)
    _run(folder, folder.refiner(faces, samples, only_resolution), plan, start)


@app.command()
def anchor(
    faces: Faces,
    out: shared.Out,
    examples: Annotated[int, Option(min=2, help="How many faces to degrade and refine.")] = 6000,
    steps: Steps = 2000,
    batch: Batch = 64,
    start: Start = None,
    device: shared.Device = "auto",
    seed: shared.Seed = 0,
) -> None:
    """The anchor, for the refiner in the folder or else the package."""
    from lineament.training.folder import TrainingFolder
    from lineament.training.loop import Plan

    folder = TrainingFolder(out, device, seed, track)
    _run(folder, folder.anchor(faces, examples), Plan(steps, batch, seed=seed), start)


@app.command()
def landmarks(
    faces: Faces,
    out: shared.Out,
    steps: Steps = 6500,
    batch: Batch = 48,
    minutes: Minutes = None,
    workers: Workers = 0,
    start: Start = None,
    device: shared.Device = "auto",
    seed: shared.Seed = 0,
) -> None:
    """The landmark network, on YuNet's points for faces pasted into synthetic scenes."""
    from lineament.training.folder import TrainingFolder
    from lineament.training.loop import Plan

    folder = TrainingFolder(out, device, seed, track)
    _run(folder, folder.landmarks(faces), Plan(steps, batch, minutes, workers, seed), start)


@app.command()
def encoder(
    out: shared.Out,
    steps: Steps = 3500,
    batch: Batch = 8,
    samples: SampleCount = 3000,
    minutes: Minutes = None,
    workers: Workers = 0,
    generator: shared.GeneratorFile = None,
    start: Start = None,
    device: shared.Device = "auto",
    seed: shared.Seed = 0,
) -> None:
    """The encoder, by regression on the generator's own faces."""
    from lineament.training.folder import TrainingFolder
    from lineament.training.loop import Plan

    folder = TrainingFolder(out, device, seed, track, generator)
    _run(folder, folder.encoder(samples), Plan(steps, batch, minutes, workers, seed), start)


@app.command()
def tuning(
    faces: Faces,
    out: shared.Out,
    steps: Steps = 2200,
    batch: Batch = 4,
    samples: SampleCount = 3000,
    minutes: Minutes = None,
    workers: Workers = 0,
    rate: Rate = 3e-4,
    reuse: Reuse = 1,
    grow: Grow = False,
    generator: shared.GeneratorFile = None,
    device: shared.Device = "auto",
    seed: shared.Seed = 0,
) -> None:
    """Tune the encoder on real faces, from the weights in the folder or else the package."""
    from lineament.training.folder import TrainingFolder
    from lineament.training.loop import Plan

    folder = TrainingFolder(out, device, seed, track, generator)
    plan = Plan(steps, batch, minutes, workers, seed, rate=rate, reuse=reuse, grow=grow)
    _run(folder, folder.tuning(faces, samples), plan)


@app.command()
def enhancer(
    faces: Faces,
    out: shared.Out,
    psf: shared.Psf = None,
    camera: shared.CameraFile = None,
    boundary: shared.BoundaryOption = None,
    transfer: shared.TransferOption = None,
    steps: Steps = 8000,
    batch: Batch = 4,
    minutes: Minutes = None,
    workers: Workers = 0,
    start: Start = None,
    device: shared.Device = "auto",
    seed: shared.Seed = 0,
) -> None:
    """The U-Net of --method template, for one mask."""
    if not (lensless := CameraOptions(psf, camera, boundary, transfer).load()):
        raise SettingsError("the U-Net belongs to one mask: give --psf or --camera")

    from lineament.training.folder import TrainingFolder
    from lineament.training.loop import Plan

    folder = TrainingFolder(out, device, seed, track)
    _run(
        folder, folder.enhancer(faces, lensless), Plan(steps, batch, minutes, workers, seed), start
    )


@app.command()
def camera(
    file: Annotated[Path, Argument(exists=True, dir_okay=False, help="The camera file.")],
    faces: Faces,
    out: shared.Out,
    captures: Annotated[
        Path | None,
        Option(exists=True, metavar="DIR", help="Real captures, in place of simulated ones."),
    ] = None,
    truths: Annotated[
        Path | None,
        Option(
            exists=True, metavar="DIR", help="What they show: FFHQ-framed faces of the same names."
        ),
    ] = None,
    pairs: Annotated[int, Option(min=2, help="How many captures to simulate.")] = 300,
    steps: Steps = 400,
    batch: Batch = 12,
    minutes: Minutes = None,
    workers: Workers = 0,
    device: shared.Device = "auto",
    seed: shared.Seed = 0,
) -> None:
    """Tune the refiner to one camera. The folder's own camera.toml then uses it."""
    if (captures is None) != (truths is None):
        raise SettingsError("--captures and --truths go together")

    from lineament.training.folder import TrainingFolder
    from lineament.training.loop import Plan

    folder = TrainingFolder(out, device, seed, track)
    _run(
        folder,
        folder.camera(file, faces, captures, truths, pairs),
        Plan(steps, batch, minutes, workers, seed),
    )


@app.command()
def dictionary(
    faces: Faces,
    out: shared.Out,
    atoms: Annotated[int, Option(min=1, max=4096)] = 512,
    patch: Annotated[int, Option(min=1, max=8, help="A patch's side, in coarse coefficients.")] = 2,
    weight: Annotated[float, Option(min=1e-4, max=0.9, help="The lasso's lambda.")] = 0.02,
    patches: Annotated[int, Option(min=1)] = 100_000,
    epochs: Annotated[int, Option(min=1)] = 2,
    seed: shared.Seed = 0,
) -> None:
    """UHSR's coupled dictionary. It takes about a minute, and keeps no checkpoint."""
    from lineament.sparse.dictionary import CoupledDictionary
    from lineament.training.folder import TrainingFolder

    empty = CoupledDictionary(atoms, patch, weight)
    path = TrainingFolder(out, "cpu", seed, track).dictionary(faces, empty, patches, epochs, seed)
    say(f"finished: {path}")


@app.command()
def pack(
    faces: Faces,
    out: shared.Out,
    megabytes: Annotated[float, Option(min=0.01, help="Size of the packed faces.")] = 25,
    generator: shared.GeneratorFile = None,
) -> None:
    """Write faces.zip and a half-precision generator.safetensors, to train on another machine."""
    from lineament.training.folder import TrainingFolder

    quality = TrainingFolder(out, "cpu", 0, track, generator).pack(faces, megabytes)
    say(f"{out / 'faces.zip'} at WebP quality {quality}, and {out / 'generator.safetensors'}")


def _run(
    folder: "TrainingFolder", recipe: "Recipe", plan: "Plan", start: str | None = None
) -> None:
    from lineament.training.distributed import is_leader

    if start:
        folder.start_from(recipe, start)
    state = f"nothing was trained: the run has had its {plan.steps} steps already"
    with progress_bar() as bar:
        task = bar.add_task(f"Training {recipe.name}", total=plan.steps)
        for report in folder.run(recipe, plan):
            step = report.step
            state = "finished" if step == plan.steps else "stopped; the same command goes on"
            bar.update(task, completed=step)
            if report.validation:
                figures = ", ".join(
                    f"{name} {value:.4g}" for name, value in report.validation.items()
                )
                say(f"step {step} of {plan.steps}, on held-out faces: {figures}")
    if is_leader():
        say(f"{state}: {folder.weights}")
