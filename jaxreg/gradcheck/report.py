"""What a check found, for a program, a terminal or a notebook."""

import html
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from jaxreg.gradcheck.taylor import Taylor

Verdict = Literal["pass", "fail", "inconclusive"]

SHOWN = 8  # wrong entries
COLOURS = {"pass": "green", "fail": "crimson", "inconclusive": "darkorange"}


@dataclass(frozen=True)
class Entry:
    """A wrong entry, and what each witness says of it. A witness that did not speak has None."""

    path: str  # of the leaf, as `jax.tree_util.keystr` writes it; empty if x is one array
    index: tuple[int, ...]  # in the leaf; for a vector-valued function, the output's index comes first
    supplied: float | None
    autodiff: float | None
    numerical: float | None
    error: float | None  # of `numerical`


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """What `jaxreg.check_grad` returns. It is true only for a pass."""

    verdict: Verdict
    reason: str
    witnesses: tuple[str, ...]
    size: int  # entries of x
    evaluations: int  # of the function
    precision: str
    wrong: list[Entry] = field(default_factory=list)  # worst first
    culprit: str | None = None  # "supplied", "autodiff", "both", or "unknown" for one of the two
    slip: str = ""
    noise: float | None = None  # of one value of the function
    resolution: float | None = None  # the differences' error bars, relative to the gradient
    _taylor: Callable[[], Taylor] | None = None

    @property
    def ok(self) -> bool:
        return self.verdict == "pass"

    def __bool__(self) -> bool:
        return self.ok

    def taylor(self) -> Taylor:
        """The remainders of the first-order expansion along a random direction, and their fitted slope."""
        if self._taylor is None:
            raise ValueError(f"there is no gradient to expand with: {self.reason}")
        return self._taylor()

    def plot(self, path: str | Path | None = None) -> Any:
        """The Taylor remainders as a Matplotlib figure, saved to `path` if one is given."""
        from jaxreg.plots import canvas, taylor

        return canvas.saved(taylor.draw(self.taylor()), path)

    def __repr__(self) -> str:
        table = self._table()
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        rows = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
        lines = [f"{self.verdict.upper()}: {self.reason}.", *self._slip(), *rows, self._footer()]
        return "\n".join("".join(c if c.isprintable() else repr(c)[1:-1] for c in line) for line in lines)

    def _repr_html_(self) -> str:
        rows = "".join(
            "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row) + "</tr>"
            for tag, row in zip(["th", *["td"] * SHOWN], self._table(), strict=False)
        )
        lead = html.escape(" ".join([f"{self.reason}.", *self._slip()]))
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>'
            f'<b style="color:{COLOURS[self.verdict]}">{self.verdict.upper()}</b>: '
            f"{lead}</p><table>{rows}</table><small>{html.escape(self._footer())}</small></div>"
        )

    def _slip(self) -> list[str]:
        return [f"Likely slip: {self.slip}{'.' * (not self.slip.endswith('?'))}"] if self.slip else []

    def _table(self) -> list[list[str]]:
        claims = [name for name in ("supplied", "autodiff") if name in self.witnesses]
        rows = [
            [
                f"x{entry.path}{list(entry.index) or ''}",
                *(f"{getattr(entry, name):.8g}" for name in claims),
                "-" if entry.numerical is None else f"{entry.numerical:.8g} ± {entry.error:.0e}",
            ]
            for entry in self.wrong[:SHOWN]
        ]
        return [["entry", *claims, "finite differences"], *rows] if rows else []

    def _footer(self) -> str:
        facts = [
            f"{self.size:,} {'entry' if self.size == 1 else 'entries'}",
            f"{self.evaluations:,} evaluations in {self.precision}",
        ]
        if self.noise is not None:
            facts += [f"noise {self.noise:.0e}", f"resolution {self.resolution:.0e}"]
        return f"({', '.join(facts)})"
