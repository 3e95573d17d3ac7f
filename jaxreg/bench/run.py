"""A whole run, as data that can be saved as JSON."""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax

from jaxreg.bench import FORMAT, fits, kernels, machine
from jaxreg.bench.contests import CONTESTS
from jaxreg.bench.timing import within
from jaxreg.bench.workloads import Workload, ladder

COPIES = 4  # of X that a workload may need at once: the source, the device's, and a peer's or a product's


def run(
    workloads: dict[str, Workload],
    kernel_rows: list[int],
    patience: float,
    doing: Callable[[str], None] = lambda _: None,
    seconds: float = math.inf,
) -> dict[str, Any]:
    """Time the kernels at each number of rows, and every solver on each workload, for at most `seconds` in all.

    The largest fits, which say most about the hardware, run first. The records are in the order asked for.
    """
    deadline = time.monotonic() + seconds
    absent = sorted(
        {peer.module for each in workloads.values() for peer in CONTESTS[each.contest].peers if not peer.installed}
    )
    results = {"format": FORMAT, "machine": machine.describe(), "absent": absent}
    results |= {"kernels": [], "fits": [], "skipped": []}

    def collect(kind: str, name: str, workload: Workload, records: Callable[..., Iterator[dict]]) -> None:
        need, left, reason = COPIES * 8 * workload.cells, deadline - time.monotonic(), None
        if need > machine.free_bytes():
            reason = f"needs {need / 1e9:.1f} GB, and {machine.free_bytes() / 1e9:.1f} GB are free"
        else:
            doing(name)
            try:
                within(left, lambda: results[kind].extend(records(workload.build())))
            except TimeoutError:
                reason = "ran out of time"
            except (MemoryError, jax.errors.JaxRuntimeError) as error:
                if not isinstance(error, MemoryError) and "RESOURCE_EXHAUSTED" not in str(error):
                    raise
                reason = "ran out of memory"
        if reason:
            results["skipped"].append({"name": name, "reason": reason})

    def both_precisions(problem: Any) -> Iterator[dict]:
        for dtype in ("float32", "float64"):
            yield from kernels.measure(problem, dtype, results["ceilings"])

    def race(name: str, problem: Any) -> Iterator[dict]:
        facts = {
            "workload": name,
            "family": problem.family,
            "rows": problem.y.size,
            "columns": problem.shape[0],
        }
        contest = CONTESTS[workloads[name].contest]
        return (facts | record for record in fits.race(contest, problem, patience, lambda who: doing(f"{name}: {who}")))

    with jax.enable_x64(True):
        doing("ceilings")
        results["ceilings"] = machine.ceilings()
        for name, workload in ladder(kernel_rows).items():
            collect("kernels", f"kernels, {name}", workload, both_precisions)
        for name, workload in sorted(workloads.items(), key=lambda item: -item[1].cells):
            collect("fits", name, workload, partial(race, name))
    results["fits"].sort(key=lambda record: list(workloads).index(record["workload"]))
    return results
