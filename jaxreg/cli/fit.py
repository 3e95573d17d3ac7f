"""`jaxreg fit`."""

from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated, Any

import typer

from jaxreg.cli import options, process, terminal

TERMS_SHOWN = 500


class Tuned(StrEnum):
    L1 = auto()
    L2 = auto()


def _option(metavar: str, text: str, panel: str, **more: Any) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=panel, **more)


def fit(
    file: options.Data,
    target: Annotated[str | None, _option("COLUMN", "A name, a position from 1, or `last`.", "Columns")] = None,
    features: Annotated[
        str | None, _option("A,B", "By default all but identifiers, dates and mostly empty ones.", "Columns")
    ] = None,
    categorical: Annotated[str | None, _option("A,B", "Numbers to treat as categories.", "Columns")] = None,
    weights: Annotated[str | None, _option("COLUMN", "2 counts a row twice.", "Columns")] = None,
    offset: Annotated[str | None, _option("COLUMN", "Added to the predictor.", "Columns")] = None,
    family: Annotated[
        str | None,
        _option(
            "NAME",
            "linear, logistic, softmax, probit, binomial, poisson or gamma.",
            "Model",
            show_default="by the target",
        ),
    ] = None,
    intercept: Annotated[bool, typer.Option(rich_help_panel="Model", help="Whether to fit one.")] = True,
    l2: Annotated[float, _option("X", "The ridge penalty.", "Model")] = 0.0,
    l1: Annotated[float, _option("X", "The lasso penalty.", "Model")] = 0.0,
    standardize: Annotated[
        bool, typer.Option("--standardize", help="Penalise scaled columns.", rich_help_panel="Model")
    ] = False,
    cv: Annotated[
        Tuned | None, typer.Option(help="Choose this penalty by cross-validation.", rich_help_panel="Model")
    ] = None,
    folds: Annotated[int, _option("N", "For --cv.", "Model")] = 5,
    holdout: Annotated[
        float | None, _option("SHARE", "Of the rows to score the model on, not fit it to.", "Model")
    ] = None,
    seed: Annotated[int, _option("N", "For --cv and --holdout.", "Model", min=0)] = 0,
    cov: Annotated[str | None, _option("KIND", "Standard errors: classical, or hc0 to hc3.", "Results")] = None,
    cluster: Annotated[
        str | None, _option("COLUMN", "Rows with the same value may depend on each other.", "Results")
    ] = None,
    weights_are: Annotated[str | None, _option("KIND", "frequency, sampling or precision.", "Results")] = None,
    save: Annotated[Path | None, _option("MODEL", "For `jaxreg predict` and `jaxreg.load`.", "Results")] = None,
    plot: Annotated[Path | None, _option("FILE", "Draw diagnostics to a .png, .svg or .pdf.", "Results")] = None,
    as_json: terminal.JsonFlag = False,
    header: options.Header = None,
    decimal: options.Decimal = None,
    encoding: options.TextEncoding = "utf-8",
    sheet: options.SheetName = None,
    stream: Annotated[
        bool | None, typer.Option(help="Keep the rows on disk.", show_default="if large", rich_help_panel=options.PANEL)
    ] = None,
) -> None:
    """Fit a table, and print its coefficients with their standard errors."""
    with terminal.plain_errors():
        from jaxreg.cli import loading
        from jaxreg.plots import canvas
        from jaxreg.tables.examples import Roles
        from jaxreg.tables.sheets import Options

        for each in (save, plot):
            options.require_writable(each, file)
        if plot:
            canvas.require_drawable(plot)
        roles = Roles(
            target or "", weights, offset, cluster, options.names(features) or None, options.names(categorical)
        )
        reading = Options(
            header,
            decimal and decimal.value,
            encoding,
            sheet,
            [target] if target not in (None, "first", "last") else [],
        )
        penalties = {"l1": l1, "l2": l2, "standardize": standardize, "intercept": intercept}
        if holdout is not None and not 0 < holdout < 1:
            raise ValueError(f"--holdout is {holdout}, but must be a share between 0 and 1, such as 0.2")
        with terminal.progress() as doing:
            doing("reading")
            with process.importing("jaxreg.cli.modelling", "jaxreg.fitting.fit", "jaxreg.fitting.reporting"):
                data = loading.load(file, reading, roles, stream, bool(cv or cluster))
            from jaxreg.cli import modelling

            doing("fitting")
            plan = modelling.Plan(family, penalties, cv and cv.value, folds, holdout, seed, cov, weights_are)
            result = modelling.run(data, plan)
        if save:
            result.model.save(save)
        _print(result, as_json)
        if plot:
            result.draw().savefig(plot)


def _print(result: Any, as_json: bool) -> None:
    from dataclasses import replace

    import numpy as np

    model, table = result.model, result.table
    if as_json:
        stderr = {
            term: each for term, each in zip(table.terms, table.stderr.tolist(), strict=True) if np.isfinite(each)
        }
        facts = {"family": model.family, "status": model.status, "rows": result.rows, "missing": model.missing}
        facts |= {"l1": model.l1, "l2": model.l2, "classes": None if model.classes is None else model.classes.tolist()}
        coefficients = dict(zip(table.terms, table.estimate.tolist(), strict=True))
        terminal.print_json(facts | {"coefficients": coefficients, "stderr": stderr, "holdout": result.scores})
        for each in table.notes:
            terminal.note(each)
        return
    if len(table.terms) > TERMS_SHOWN and table.uncertainty is None:
        shown = np.sort(np.argsort(-np.abs(table.estimate), kind="stable")[:TERMS_SHOWN])
        notes = [*table.notes, f"These are the largest of {len(table.terms):,} coefficients; --json gives them all."]
        table = replace(table, terms=[table.terms[i] for i in shown], estimate=table.estimate[shown], notes=notes)
    terminal.print_text(repr(table))
    if scores := result.scores:
        figures = ", ".join(f"{name.replace('_', ' ')} {value:.4g}" for name, value in scores.items() if name != "rows")
        terminal.print_text(f"On {scores['rows']:,} held-out rows: {figures}")
