"""What every figure shares."""

from pathlib import Path
from typing import Any

PANEL = (5.0, 4.0)  # inches


def panels(count: int, size: tuple[float, float] = PANEL) -> tuple[Any, list[Any]]:
    """A figure with a row of axes. It is not pyplot's, so it needs no display and is freed like any object."""
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise ImportError("plots need Matplotlib; install it with: pip install matplotlib") from None
    figure = Figure((size[0] * count, size[1]), layout="constrained")
    return figure, list(figure.subplots(1, count, squeeze=False)[0])


def saved(figure: Any, path: str | Path | None) -> Any:
    if path is not None:
        figure.savefig(path)
    return figure


def require_drawable(path: Path) -> None:
    """Fail now, not after the work that the plot is to show."""
    formats = panels(1)[0].canvas.get_supported_filetypes()
    if path.suffix[1:].lower() not in formats:
        raise ValueError(f"cannot tell the format of {path}; end its name with .png, .svg or .pdf")
    if not path.parent.is_dir():
        raise ValueError(f"cannot write {path}: {path.parent} is not a folder")
