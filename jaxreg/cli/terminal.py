"""Results go to standard output; progress, notes and errors to standard error. Nothing is read as markup."""

import json
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

from jaxreg.text import printable

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the results as JSON.")]

PIPE_WIDTH = 200  # a file or a pipe has no width to fold a table to


def console(stderr: bool = False) -> Console:
    plain = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not plain.is_terminal:
        plain.width = PIPE_WIDTH
    return plain


def note(text: str) -> None:
    console(stderr=True).print(printable(text), soft_wrap=True)


def print_text(text: str) -> None:
    console().print(printable(text), soft_wrap=True)


def print_json(value: Any) -> None:
    typer.echo(json.dumps(value, indent=2, allow_nan=False))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[str]], title: str | None = None) -> None:
    table = Table(box=box.SIMPLE_HEAD, title=title and printable(title), title_justify="left")
    for column in columns:
        table.add_column(printable(column), overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    console().print(table)


@contextmanager
def plain_errors() -> Iterator[None]:
    """Bad input ends in one line and status 2; a warning is one line too."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: note(f"warning: {message}")
        try:
            yield
        except BrokenPipeError:
            raise
        except MemoryError:
            note("error: there is not enough memory; try --stream, or fewer columns")
            raise typer.Exit(2) from None
        except (ValueError, TypeError, OSError, ImportError) as error:
            note(f"error: {error}")
            raise typer.Exit(2) from None


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Gives a function that says what is under way: beside a clock in a terminal, and nowhere otherwise."""
    errors = console(stderr=True)
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    # Drawing takes the interpreter's lock from work that may be being timed, so it is seldom.
    with Progress(
        *columns, console=errors, transient=True, disable=not errors.is_terminal, refresh_per_second=2
    ) as bar:
        task = bar.add_task("starting")
        yield lambda doing: bar.update(task, description=printable(doing), refresh=True)
