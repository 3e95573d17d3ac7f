"""`jaxreg check`."""

import json
import math
import sys
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer

from jaxreg.cli import terminal

RANDOM_SIZE = 5  # of the vector that a function is tried on when no point is given


def check(
    target: Annotated[
        str | None, typer.Argument(metavar="[FAMILY | module:function]", help="Default: every family.")
    ] = None,
    grad: Annotated[str | None, typer.Option(metavar="module:function", help="Your own gradient of it.")] = None,
    at: Annotated[str | None, typer.Option(metavar="POINT", help="x, as JSON or as module:name.")] = None,
    args: Annotated[str | None, typer.Option(metavar="module:name", help="A tuple of further arguments.")] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the Taylor test of your function.")] = None,
    as_json: terminal.JsonFlag = False,
) -> None:
    """Verify gradients: the built-in families', or your own function's. Exits with 1 if one is wrong."""
    own = target is not None and ":" in target
    # What a user's module prints must not mix with the results.
    with terminal.plain_errors(), redirect_stdout(sys.stderr):
        if not own and (grad or at or args or plot):
            raise ValueError("--grad, --at, --args and --plot go with a function of your own, named as module:function")
        if own:
            reports = {str(target): _check_own(str(target), grad, at, args, plot)}
        else:
            with terminal.progress() as doing:
                from jaxreg.selfcheck import check_families

                reports = check_families(target, doing)

    if as_json:
        terminal.print_json({name: _record(report) for name, report in reports.items()})
    elif not own:
        rows = [[name, report.verdict, f"{report.resolution or 0:.0e}"] for name, report in reports.items()]
        terminal.print_table(["check", "verdict", "resolution"], rows)
    for name, report in reports.items():
        if not as_json and (own or not report.ok):
            terminal.console().print(terminal.printable(f"{name}\n{report!r}"), soft_wrap=True)
    raise typer.Exit(any(report.verdict == "fail" for report in reports.values()))


def _check_own(target: str, grad: str | None, at: str | None, args: str | None, plot: Path | None) -> Any:
    import numpy as np

    from jaxreg.gradcheck.check import check_grad
    from jaxreg.plots import canvas

    if plot:
        canvas.require_drawable(plot)
    sys.path.insert(0, "")  # as `python -m` does, so that a module in this folder is found
    f, gradient, extra = _load(target), grad and _load(grad), _load(args) if args else ()
    if at is None:
        x = np.random.default_rng(0).uniform(0.1, 0.9, RANDOM_SIZE)
        terminal.note(f"No --at was given, so x is {RANDOM_SIZE} random numbers between 0 and 1.")
    else:
        x = _load(at) if at.replace(":", "_").replace(".", "_").isidentifier() else _point(at)
    try:
        report = check_grad(f, x, gradient, extra)
    except Exception as error:  # the user's code may raise anything
        raise ValueError(
            f"{target} could not be checked: {type(error).__name__}: {error}; see --at and --args"
        ) from None
    if plot:
        report.plot(plot)
    return report


def _load(name: str) -> Any:
    module, _, attribute = name.rpartition(":")
    try:
        return getattr(import_module(module.removesuffix(".py")), attribute)
    except Exception as error:
        raise ValueError(f"cannot load {name} as module:name: {type(error).__name__}: {error}") from None


def _point(text: str) -> Any:
    import numpy as np

    def arrays(value: Any) -> Any:
        return {key: arrays(each) for key, each in value.items()} if isinstance(value, dict) else np.array(value, float)

    try:
        return arrays(json.loads(text))
    except ValueError as error:
        raise ValueError(f"--at must be JSON such as '[1, 2.5]', or module:name: {error}") from None


def _record(report: Any) -> dict[str, Any]:
    def plain(fields: dict[str, Any]) -> dict[str, Any]:
        """JSON has no NaN or infinity."""
        return {
            k: str(v) if isinstance(v, float) and not math.isfinite(v) else v for k, v in fields.items() if k[0] != "_"
        }

    return plain(vars(report)) | {"wrong": [plain(vars(entry)) for entry in report.wrong]}
