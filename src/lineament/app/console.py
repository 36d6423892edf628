"""Messages and progress bars. File names are printed as text, never as markup."""

import sys
from collections.abc import Iterable, Iterator
from operator import length_hint
from typing import TYPE_CHECKING, TypeVar

from lineament.progress import listening

if TYPE_CHECKING:
    from rich.progress import Progress

Item = TypeVar("Item")


def say(text: str, error: bool = False) -> None:
    """One line, whatever characters a file name holds."""
    line = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    print(line, file=sys.stderr if error else sys.stdout, flush=True)


def complain(text: str) -> None:
    say(f"error: {text}", error=True)


def progress_bar() -> "Progress":
    """Shown on a terminal only, so that logs stay plain."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    console = Console(stderr=True, soft_wrap=True)
    return Progress(
        "{task.description}",
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not console.is_terminal,
    )


def track(items: Iterable[Item], title: str, total: int | None = None) -> Iterator[Item]:
    """The items, behind a bar that also says what each is busy with."""
    with progress_bar() as bar:
        task = bar.add_task(title, total=total or length_hint(items))
        with listening(lambda activity: bar.update(task, description=activity)):
            for item in items:
                yield item
                bar.advance(task)
