"""`jaxreg bench`."""

import json
import os
from pathlib import Path
from typing import Annotated, Any

import typer

from jaxreg.bench import report
from jaxreg.cli import options, terminal

QUICK_PATIENCE, PATIENCE = 4.0, 120.0  # seconds that one call of a peer may take
QUICK_SECONDS = 160.0  # leaves time to start, and to finish a call that cannot be interrupted


def bench(
    quick: Annotated[bool, typer.Option("--quick", help="Smaller sizes, in under three minutes.")] = False,
    workload: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Time only these fits; `all` is the published set."),
    ] = None,
    mnist: Annotated[Path | None, typer.Option(metavar="DIR", help="MNIST's folder, for its workloads.")] = None,
    tables: Annotated[Path | None, typer.Option(metavar="DIR", help="That of a9a and sms_spam.libsvm.")] = None,
    compare: Annotated[
        tuple[Path, Path] | None, typer.Option(metavar="A B", help="Set two saved results side by side.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the results as JSON.")] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw them to a .png, .svg or .pdf.")] = None,
    as_json: terminal.JsonFlag = False,
) -> None:
    """Time kernels and fits on JAX's device, beside its ceilings and the peers that are installed."""
    with terminal.plain_errors():
        from jaxreg.plots import bench as figures
        from jaxreg.plots import canvas

        if plot:
            canvas.require_drawable(plot)
        options.require_writable(out)
        if compare:
            runs = [report.load(path) for path in compare]
            results = {
                f"{letter}: {run['machine']['device']}": report.warm_times(run)
                for letter, run in zip("AB", runs, strict=True)
            }
            shown, heading, notes = [report.comparison(*runs)], "", []
        else:
            results = _run(quick, workload, mnist, tables)
            shown, heading = (
                [report.kernel_table(results), report.fit_table(results)],
                report.heading(results),
            )
            notes = report.notes(results)

        if as_json:
            terminal.print_json(results)
        else:
            terminal.console().print(terminal.printable(heading))
            for table in (table for table in shown if table.rows):
                terminal.print_table(*table)
            terminal.console().print(terminal.printable("\n".join(notes)))
        if out:
            out.write_text(json.dumps(results, indent=1) + "\n")
        if plot:
            (figures.compare if compare else figures.draw)(results).savefig(plot)


def _run(quick: bool, names: list[str] | None, mnist: Path | None, folder: Path | None) -> dict[str, Any]:
    # By default JAX takes most of a GPU's memory at once, which would leave the peers none.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    with terminal.progress() as doing:
        from jaxreg.bench import machine, workloads
        from jaxreg.bench.run import run

        rows = workloads.ladder_rows(quick, machine.on_cpu())
        chosen = workloads.choose(names, mnist, folder) if names else workloads.everyday(rows, quick)
        rows = [] if names else rows
        if quick:
            return run(chosen, rows[1::2], QUICK_PATIENCE, doing, QUICK_SECONDS)
        return run(chosen, rows, PATIENCE, doing)
