"""The `jaxreg` command. Each subcommand imports JAX only when it runs."""

import typer

from jaxreg.cli.bench import bench
from jaxreg.cli.check import check
from jaxreg.cli.ufldl import ufldl

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def _about() -> None:
    """Linear, logistic and softmax regression in JAX, with verified gradients."""


for command in (ufldl, check, bench):
    app.command()(command)
