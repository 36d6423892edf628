"""The peers, each timed in an environment of its own. Run by the benchmarks beside this file.

PEER/bin/python peers.py gfpgan
PEER/bin/python peers.py lensless FOLDER
PEER/bin/python peers.py spams FOLDER
"""

import importlib
import importlib.util
import json
import sys
import time
import types
from pathlib import Path

import numpy as np
import torch


def best_of(count, work):
    times = []
    for _ in range(count):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def gfpgan():
    """GFPGAN 1.4's network alone. Random weights cost what trained ones do."""
    # Its package needs basicsr for two names only, and its own __init__ for nothing.
    registry = types.SimpleNamespace(register=lambda: lambda network: network)
    sys.modules["basicsr.utils.registry"] = types.SimpleNamespace(ARCH_REGISTRY=registry)
    sys.modules["basicsr.archs.arch_util"] = types.SimpleNamespace(
        default_init_weights=lambda *_, **__: None
    )
    sys.modules["archs"] = package = types.ModuleType("archs")
    package.__path__ = [str(Path(importlib.util.find_spec("gfpgan").origin).with_name("archs"))]
    clean = importlib.import_module("archs.gfpganv1_clean_arch").GFPGANv1Clean
    network = clean(
        512, channel_multiplier=2, input_is_latent=True, different_w=True, sft_half=True
    ).eval()
    torch.set_num_threads(2)
    with torch.no_grad():
        return best_of(4, lambda: network(torch.randn(1, 3, 512, 512), return_rgb=False))


def lensless(folder):
    """100 iterations of each solver, on each back end; the estimates go into the folder."""
    import lensless

    torch.set_num_threads(1)
    psf, capture = (np.load(Path(folder, f"{name}.npy"))[None] for name in ("psf", "capture"))
    psf, capture = psf / np.linalg.norm(psf), capture / np.linalg.norm(capture)
    times = {}
    for name, kind in {"admm": lensless.ADMM, "fista": lensless.FISTA}.items():

        def run(convert, name=name, kind=kind):
            solver = kind(convert(psf))
            solver.set_data(convert(capture))
            np.save(
                Path(folder, f"{name}.npy"), np.asarray(solver.apply(n_iter=100, disp_iter=None))
            )

        times[name] = min(best_of(1, lambda c=c: run(c)) for c in (np.asarray, torch.from_numpy))
    return times


def spams(folder):
    """The lasso by LARS; the codes go into the folder."""
    import spams

    given = np.load(Path(folder, "lasso.npz"))
    signals, atoms = (np.asfortranarray(given[name].T) for name in ("signals", "atoms"))

    def run():
        return spams.lasso(signals, atoms, lambda1=float(given["weight"]), mode=2, numThreads=1)

    np.save(Path(folder, "codes.npy"), run().toarray().T)
    return best_of(2, run)


if __name__ == "__main__":
    chosen = {"gfpgan": gfpgan, "lensless": lensless, "spams": spams}[sys.argv[1]]
    print(json.dumps(chosen(*sys.argv[2:])))
