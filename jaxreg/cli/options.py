"""The options with which `fit` and `predict` read a file."""

import csv
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from jaxreg import files

PANEL = "Reading the file"


class Mark(StrEnum):
    POINT = "."
    COMMA = ","


Data = Annotated[
    Path,
    typer.Argument(
        metavar="FILE", help="CSV, TSV, space-aligned or LIBSVM text, gzipped or not; Parquet, xlsx or npz."
    ),
]
Header = Annotated[
    bool | None, typer.Option(help="Whether a row names the columns.", show_default="found", rich_help_panel=PANEL)
]
Decimal = Annotated[Mark | None, typer.Option(help="The decimal mark.", show_default="found", rich_help_panel=PANEL)]
TextEncoding = Annotated[str, typer.Option("--encoding", metavar="NAME", help="Of a text file.", rich_help_panel=PANEL)]
SheetName = Annotated[
    str | None,
    typer.Option("--sheet", metavar="NAME", help="Of a workbook.", show_default="the first", rich_help_panel=PANEL),
]


def names(text: str | None) -> list[str]:
    """A list with commas, in which a name that has one goes in quotes."""
    return [each.strip() for each in next(csv.reader([text or ""], skipinitialspace=True), []) if each.strip()]


def require_writable(path: Path | None, *inputs: Path) -> None:
    """Fail now, not after the work."""
    if path is None:
        return
    files.destination(path)
    if any(each.exists() and path.exists() and path.samefile(each) for each in inputs):
        raise ValueError(f"{path} is an input, which this would overwrite; name another file")
