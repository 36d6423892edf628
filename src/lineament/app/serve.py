"""`lineament serve`."""

import socket
from pathlib import Path
from typing import Annotated

from typer import Option

from lineament.app import arguments as shared
from lineament.app.console import say
from lineament.errors import LineamentError, SettingsError


def serve(
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 7860,
    host: Annotated[
        str, Option(help="Any address but this machine's own needs a password.")
    ] = "127.0.0.1",
    password: Annotated[
        str | None,
        Option(envvar="LINEAMENT_PASSWORD", help="Asked of every visitor, with any user name."),
    ] = None,
    upload_limit: Annotated[
        int, Option(min=1, metavar="MB", help="The most that one upload may hold.")
    ] = 500,
    recogniser: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="An ArcFace ONNX file, for identity scores.",
            rich_help_panel=shared.MODELS,
        ),
    ] = None,
    weights: shared.Weights = None,
    generator: shared.GeneratorFile = None,
    device: shared.Device = "auto",
) -> None:
    """Open a local page to restore faces and to simulate cameras."""
    import uvicorn

    from lineament.app.page.guard import LOOPBACK_NAMES

    if host not in LOOPBACK_NAMES and not password:
        raise SettingsError(f"listening on {host} needs a password: set LINEAMENT_PASSWORD")

    from lineament import Restorer, Settings
    from lineament.app.page.server import make_app
    from lineament.networks.recogniser import Recogniser

    networks = Restorer(Settings(weights=weights, generator=generator, device=device)).networks
    app = make_app(
        networks, Recogniser(recogniser) if recogniser else None, password or None, upload_limit
    )
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise LineamentError(f"cannot listen on {host}, port {port}; try another --port") from error
    say(
        f"the page is at http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
    )
    uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none")).run([listener])
