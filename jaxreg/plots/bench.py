"""Benchmark results."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np

from jaxreg.plots.canvas import panels


def draw(results: Mapping[str, Any]) -> Any:
    """Each solver's warm time on each workload and, if kernels were timed, their shares of the ceiling."""
    figure, axes = panels(1 + bool(results["kernels"]), (8, 5))
    figure.suptitle(results["machine"]["device"], parse_math=False)
    series: dict[str, dict[str, float]] = {}
    for each in results["fits"]:
        if each["correct"]:
            series.setdefault(each["solver"], {})[each["workload"]] = each["warm"]
    _dots(axes[0], series)
    axes[0].set_xlabel("warm seconds to within 1e-8 of the optimal cost")
    if results["kernels"]:
        _shares(axes[1], [each for each in results["kernels"] if each["correct"]])
    return figure


def gains(results: Mapping[str, Any]) -> Any:
    """For each workload, the fastest peer's warm time over jaxreg's."""
    timed = [each for each in results["fits"] if each["correct"]]
    own = {each["workload"]: each["warm"] for each in timed if each["solver"] == "jaxreg"}
    slowest_first = sorted((each for each in timed if each["peer"]), key=lambda each: -each["warm"])
    found = {
        each["workload"]: each["warm"] / own[each["workload"]] for each in slowest_first if each["workload"] in own
    }
    names = sorted(found, key=found.__getitem__)
    figure, (ax,) = panels(1, (7, 1 + 0.19 * len(names)))
    ratios = np.array([found[name] for name in names])
    bars = ax.barh(range(len(names)), ratios - 1, left=1, color=np.where(ratios >= 1, "C0", "C3"))
    ax.bar_label(bars, [f"{each:.1f}x" for each in ratios], padding=2, fontsize=8)
    ax.axvline(1, color="grey", linewidth=1)
    ax.set(xscale="log", xlim=(0.5 * ratios.min(initial=1), 1.5 * ratios.max(initial=1)), ymargin=0.01)
    ax.set_xlabel("times as fast as the fastest peer, warm, at equal accuracy")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.set_yticks(range(len(names)), names, parse_math=False, fontsize=8)
    return figure


def compare(times: Mapping[str, Mapping[str, float]]) -> Any:
    """Two runs' times for each measurement."""
    figure, (ax,) = panels(1, (10, 1.5 + 0.2 * max(map(len, times.values()))))
    _dots(ax, times)
    ax.set_xlabel("warm seconds")
    return figure


def _dots(ax: Any, series: Mapping[str, Mapping[str, float]]) -> None:
    names = list(dict.fromkeys(name for times in series.values() for name in times))
    for (label, times), marker in zip(series.items(), cycle("Dos^v<>PX*hp")):
        ax.plot(list(times.values()), [names.index(name) for name in times], marker, label=label, alpha=0.85)
    ax.set_yticks(np.arange(len(names)), names, parse_math=False)
    ax.set_xscale("log")
    ax.invert_yaxis()
    ax.grid(alpha=0.3)
    for text in ax.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=8).get_texts() if series else ():
        text.set_parse_math(False)


def _shares(ax: Any, kernels: list[Mapping[str, Any]]) -> None:
    names = list(dict.fromkeys(each["kernel"] for each in kernels))
    for name, dtype in dict.fromkeys((each["kernel"], each["dtype"]) for each in kernels):
        points = [(k["rows"], 100 * k["share"]) for k in kernels if (k["kernel"], k["dtype"]) == (name, dtype)]
        style = {"color": f"C{names.index(name)}", "linestyle": "-" if dtype == "float32" else ":"}
        ax.plot(*zip(*points, strict=True), marker=".", label=f"{name}, {dtype}", **style)
    ax.axhline(100, color="grey", linewidth=1)
    ax.set(xscale="log", xlabel="rows", ylabel="% of the ceiling")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=8)
