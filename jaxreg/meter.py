"""A progress bar for a long run, in a terminal only."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

DELAY = 1.0  # seconds; a shorter run shows nothing

Advance = Callable[[int], None]


@contextmanager
def meter(label: str, total: int) -> Iterator[Advance]:
    """Gives a function that counts the fits that have ended."""
    start, done, bar = time.monotonic(), 0, None
    in_terminal = sys.stderr is not None and sys.stderr.isatty()

    def advance(count: int) -> None:
        nonlocal done, bar
        done += count
        if bar is None and in_terminal and time.monotonic() - start >= DELAY and done < total:
            from rich.console import Console
            from rich.progress import MofNCompleteColumn, Progress

            columns = *Progress.get_default_columns(), MofNCompleteColumn()
            bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
            bar.add_task(label, total=total, completed=done)
            shown.enter_context(bar)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done)

    with ExitStack() as shown:
        yield advance
