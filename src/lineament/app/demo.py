"""`lineament demo`."""

from pathlib import Path

from lineament.app import arguments as shared
from lineament.app.console import say
from lineament.errors import ModelError


def demo(
    out: shared.Out = Path("demo"), detail: shared.Detail = 1.0, device: shared.Device = "auto"
) -> None:
    """Run both cameras on a sample portrait, and draw input, baseline, result and truth."""
    from dataclasses import replace

    from lineament import Restorer, Settings
    from lineament.evaluation.demonstration import demonstrate

    restorer = Restorer(Settings(detail=detail, device=device))
    try:
        if detail:
            _ = restorer.networks.generator
    except ModelError as error:
        say(f"going on without synthesis: {error}", error=True)
        restorer = Restorer(replace(restorer.settings, detail=0), restorer.networks)
    for line in demonstrate(restorer, out):
        say(line)
