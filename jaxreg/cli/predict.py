"""`jaxreg predict`."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from jaxreg import files
from jaxreg.cli import options, terminal


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="What `jaxreg fit --save` or `Fit.save` wrote.")],
    file: options.Data,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For the CSV.", show_default="standard output")
    ] = None,
    header: options.Header = None,
    decimal: options.Decimal = None,
    encoding: options.TextEncoding = "utf-8",
    sheet: options.SheetName = None,
) -> None:
    """Write a prediction for each row of a table, in order, as CSV."""
    with terminal.plain_errors():
        from jaxreg.cli import predicting
        from jaxreg.fitting.saved import load
        from jaxreg.tables.sheets import Options

        options.require_writable(out, model, file)
        fitted, reading = load(model), Options(header, decimal and decimal.value, encoding, sheet)
        with files.replaced(out) if out else nullcontext(sys.stdout.buffer) as sink:
            predicting.write(fitted, file, reading, sink)
