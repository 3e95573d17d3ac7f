"""Saved results as tables of text."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from jaxreg.bench import FORMAT, ON_DEVICE

Results = dict[str, Any]


class Table(NamedTuple):
    columns: list[str]
    rows: list[list[str]]
    title: str


def load(path: Path) -> Results:
    try:
        results = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not JSON ({error}); save results with jaxreg bench --out") from None
    keys = {"machine", "ceilings", "kernels", "fits"}
    if not isinstance(results, dict) or results.get("format") != FORMAT or not keys <= results.keys():
        raise ValueError(f"{path} does not hold results of jaxreg bench in format {FORMAT}")
    return results


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def heading(results: Results) -> str:
    machine, top = results["machine"], results["ceilings"]
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    return (
        f"{machine['device']} ({machine['platform']}), {machine['cores']} host cores; {versions}\n"
        f"Ceilings: {top['bandwidth'] / 1e9:,.0f} GB/s; {top['float32'] / 1e9:,.0f} GFLOP/s in float32, "
        f"{top['float64'] / 1e9:,.0f} in float64"
    )


def kernel_table(results: Results) -> Table:
    rows = [
        [
            f"{each['rows']:,} x {each['columns']}",
            each["dtype"],
            each["kernel"],
            *(duration(each[part]) for part in ("transfer", "compile")),
            *([duration(each["run"]), f"{each['share']:.0%}"] if each["correct"] else ["wrong", "-"]),
            f"{each['error']:.0e}",
        ]
        for each in results["kernels"]
    ]
    return Table(["size", "type", "kernel", "transfer", "compile", "run", "of ceiling", "error"], rows, "Kernels")


def fit_table(results: Results) -> Table:
    own, rows = [_warm_of(results, "jaxreg" + where) for where in ("", ON_DEVICE)], []
    for each in results["fits"]:
        row, mine = [each["workload"], each["solver"]], own[each["solver"].endswith(ON_DEVICE)].get(each["workload"])
        if "cut_off" in each:
            rows.append([*row, "cut off", f"over {duration(each['cut_off'])}", "-", "-", "-"])
            continue
        if "error" in each:
            rows.append([*row, "failed", "-", "-", "-", each["error"]])
            continue
        first = duration(each["first"]) if each["correct"] else f"inexact, {duration(each['first'])}"
        ratio = f"{each['warm'] / mine:.1f}x" if each["warm"] and mine else "-"
        rows.append(
            [
                *row,
                first,
                duration(each["warm"]),
                ratio,
                f"{each['peak_bytes'] / 1e6:,.0f} MB",
                f"{each['gap']:.0e}",
            ]
        )
    columns = ["workload", "solver", "first call", "warm", "to jaxreg", "memory", "gap"]
    return Table(columns, rows, "Fits to within 1e-8 of the optimal cost")


def notes(results: Results) -> list[str]:
    lines = [f"Skipped {each['name']}: {each['reason']}." for each in results["skipped"]]
    if results["absent"]:
        lines.append(f"Absent peers: {', '.join(results['absent'])}.")
    if on_cpu := _warm_of(results, "jaxreg on the CPU"):
        cells = {each["workload"]: each["rows"] * each["columns"] for each in results["fits"]}
        for solver, where in (("jaxreg", "from NumPy"), ("jaxreg" + ON_DEVICE, "with the data on it")):
            wins = {name: warm < on_cpu[name] for name, warm in _warm_of(results, solver).items() if name in on_cpu}
            last_loss = max((cells[name] for name in wins if not wins[name]), default=0)
            least = min((cells[name] for name in wins if cells[name] > last_loss), default=None)
            size = f"from {least:,} cells up" if least else "not at the largest size tried"
            lines.append(f"The device beats the CPU, {where}: {size}.")
    return lines


def _warm_of(results: Results, solver: str) -> dict[str, float]:
    return {each["workload"]: each["warm"] for each in results["fits"] if each["solver"] == solver and each["warm"]}


def warm_times(results: Results) -> dict[str, float]:
    """Every correct result's time, by a name that another run's would share."""
    kernels = {f"{k['rows']:,} x {k['columns']}, {k['dtype']}: {k['kernel']}": k for k in results["kernels"]}
    fits = {f"{each['workload']}: {each['solver']}": each for each in results["fits"]}
    return {name: each.get("run") or each["warm"] for name, each in (kernels | fits).items() if each["correct"]}


def comparison(first: Results, second: Results) -> Table:
    a, b = warm_times(first), warm_times(second)
    rows = [
        [
            name,
            duration(a.get(name)),
            duration(b.get(name)),
            f"{a[name] / b[name]:.2f}x" if name in a and name in b else "-",
        ]
        for name in a | b
    ]
    title = f"A: {first['machine']['device']}; B: {second['machine']['device']}"
    return Table(["measurement", "A", "B", "B is faster by"], rows, title)
