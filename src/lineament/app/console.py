"""Messages and progress bars. File names are printed as text, never as markup."""

import sys
from collections.abc import Iterable, Iterator
from operator import length_hint
from typing import TYPE_CHECKING

from lineament.progress import listening

if TYPE_CHECKING:
    from rich.progress import Progress


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def say(text: str, error: bool = False) -> None:
    """One line, whatever characters a file name holds."""
    print(_printable(text), file=sys.stderr if error else sys.stdout, flush=True)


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


def track[Item](items: Iterable[Item], title: str, total: int | None = None) -> Iterator[Item]:
    """The items, behind a bar that also says what each is busy with."""
    with progress_bar() as bar:
        task = bar.add_task(title, total=total or length_hint(items))
        part = bar.add_task("", total=100, visible=False)

        def show(activity: str, share: float | None) -> None:
            if share is None:
                bar.update(task, description=activity)
            bar.update(
                part, description=activity, completed=100 * (share or 0), visible=bool(share)
            )

        with listening(show):
            for item in items:
                yield item
                bar.advance(task)


def print_table(title: str, columns: dict[str, list[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(*map(_printable, columns), box=box.SIMPLE_HEAD, pad_edge=False)
    for cells in zip(*columns.values(), strict=True):
        table.add_row(*map(_printable, cells))
    say(title)
    Console(width=200, markup=False, emoji=False).print(table)
