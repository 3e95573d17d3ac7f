"""A summary as text and as HTML."""

import textwrap
from html import escape
from typing import Any

import numpy as np

from jaxreg.text import printable

WIDTH = 100  # of the lines around the table
FIGURES = {
    "log_likelihood": "log-likelihood",
    "deviance": "deviance",
    "null_deviance": "null deviance",
    "aic": "AIC",
    "bic": "BIC",
}


def as_text(summary: Any) -> str:
    rows = _rows(summary)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in rows]
    footer = (textwrap.fill(line, WIDTH, break_on_hyphens=False) for line in _footer(summary))
    return "\n".join([_title(summary), "", *table, "", *footer]).rstrip()


def as_html(summary: Any) -> str:
    def row(cells: list[str], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    head, *body = _rows(summary)
    table = f"<thead>{row(head, 'th')}</thead><tbody>{''.join(row(cells, 'td') for cells in body)}</tbody>"
    footer = "".join(f"<p>{escape(line)}</p>" for line in _footer(summary))
    # The classes keep a notebook from reading dollar signs in a name as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><table><caption>{escape(_title(summary))}</caption>{table}</table>'
        f"{footer}</div>"
    )


def _title(summary: Any) -> str:
    errors = f", {summary.cov} standard errors" + f" from {summary.clusters or 0:,} clusters" * bool(summary.clusters)
    return printable(f"{summary.family} regression on {summary.n:,.10g} rows{errors * bool(summary.uncertainty)}")


def _rows(summary: Any) -> list[list[str]]:
    columns = {"estimate": (summary.estimate, ".6g")}
    if summary.uncertainty is not None:
        _, lower, upper = summary.interval()
        columns |= {
            "stderr": (summary.stderr, ".4g"),
            "z" if np.isinf(summary.df) else "t": (summary.statistic, ".4g"),
            "p-value": (summary.pvalue, ".3g"),
            "2.5%": (lower, ".4g"),
            "97.5%": (upper, ".4g"),
        }
    cells = (["-" if np.isnan(each) else format(each, form) for each in values] for values, form in columns.values())
    names = (printable(term).replace("\n", "\\n") for term in summary.terms)
    return [["term", *columns], *map(list, zip(names, *cells, strict=True))]


def _footer(summary: Any) -> list[str]:
    names = FIGURES | {"r2": "R²" if summary.family == "linear" else "pseudo-R²"}
    names |= {} if np.isinf(summary.df) else {"dispersion": "dispersion"}
    figures = [f"{name} {value:.6g}" for key, name in names.items() if not np.isnan(value := getattr(summary, key))]
    return [*filter(None, (", ".join(figures[:3]), ", ".join(figures[3:]))), *map(printable, summary.notes)]
