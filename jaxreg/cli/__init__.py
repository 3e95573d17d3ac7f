"""The `jaxreg` command. Each subcommand imports JAX only when it runs."""

import sys

import typer

from jaxreg.cli import process
from jaxreg.cli.bench import bench
from jaxreg.cli.check import check
from jaxreg.cli.fit import fit
from jaxreg.cli.predict import predict
from jaxreg.cli.ufldl import ufldl

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def _about() -> None:
    """Linear, logistic and softmax regression in JAX, with verified gradients."""


for command in (fit, predict, ufldl, check, bench):
    app.command()(command)


def main() -> None:
    if sys.argv[1:2] not in (["fit"], ["predict"]):
        return app(prog_name="jaxreg")
    process.prepare()
    try:
        app(prog_name="jaxreg")
    except SystemExit as end:
        process.leave(int(end.code or 0))
