"""`jaxreg ufldl`."""

from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated, Any

import typer

from jaxreg.cli import terminal

LEARNING_RATES = {"adam": 0.05, "sgd": 0.5}  # `fit` whitens the columns, so these suit all three exercises


class Exercise(StrEnum):
    HOUSING = auto()
    DIGITS = auto()
    SOFTMAX = auto()


class Solver(StrEnum):
    AUTO = auto()
    LBFGS = auto()
    NEWTON = auto()
    OPTAX_LBFGS = "optax-lbfgs"
    ADAM = auto()
    SGD = auto()


def ufldl(
    exercise: Annotated[Exercise | None, typer.Argument(help="All three, if none is named.")] = None,
    mnist: Annotated[Path | None, typer.Option(metavar="DIR", help="The folder of MNIST's four IDX files.")] = None,
    download: Annotated[bool, typer.Option("--download", help="Fetch MNIST, into --mnist or a cache.")] = False,
    solver: Annotated[Solver, typer.Option(help="The last three are optax optimisers.")] = Solver.AUTO,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the results to a .png, .svg or .pdf.")] = None,
    as_json: terminal.JsonFlag = False,
) -> None:
    """Run the UFLDL tutorial's exercises: house prices, 0 against 1, and all ten digits."""
    names, results = [exercise] if exercise else list(Exercise), {}
    sample = mnist is None and not download
    with terminal.plain_errors():
        from jaxreg.plots import canvas
        from jaxreg.plots.exercises import draw

        if plot:
            canvas.require_drawable(plot)
        with terminal.progress() as doing:
            from jaxreg.ufldl import embedded, exercises
            from jaxreg.ufldl import mnist as idx

            data: Any = None
            if names != [Exercise.HOUSING]:
                doing("downloading MNIST" if download else "reading the digits")
                folder = idx.download(mnist) if download else mnist
                data = embedded.digits() if folder is None else idx.read_folder(folder)
            for name in names:
                doing(f"fitting {name}")
                inputs = () if name is Exercise.HOUSING else (data,)
                results[name.value] = getattr(exercises, name)(*inputs, _solver(solver))
        if sample and data is not None:
            terminal.note("The digits are a small sample of MNIST. For all of it, pass --mnist DIR or --download.")
        _print(results, sample, as_json)
        if plot:
            draw(results).savefig(plot)


def _solver(name: Solver) -> Any:
    if name in (Solver.AUTO, Solver.LBFGS, Solver.NEWTON):
        return name.value
    import optax

    return optax.lbfgs() if name is Solver.OPTAX_LBFGS else getattr(optax, name)(LEARNING_RATES[name])


def _print(results: dict[str, Any], sample: bool, as_json: bool) -> None:
    records, rows = {}, []
    for name, result in results.items():
        model, is_digits = result.model, name != Exercise.HOUSING
        facts = {"seconds": result.seconds, "status": model.status, "iterations": model.n_iter}
        sizes = {
            "train_rows": result.train_rows,
            "test_rows": len(result.actual),
            "sample": sample and is_digits,
        }
        records[name] = result.scores | facts | sizes
        scores = [f"{score:.2%} right" if is_digits else f"{score:.3f} RMS" for score in result.scores.values()]
        label = name + " (sample)" * sizes["sample"]
        rows.append([label, f"{result.train_rows:,}", *scores, f"{result.seconds:.2f} s", model.status])
    if as_json:
        terminal.print_json(records)
    else:
        terminal.print_table(["exercise", "rows", "train", "test", "time", "status"], rows)
