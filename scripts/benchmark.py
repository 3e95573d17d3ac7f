"""`fit` beside its peers. Writes benchmark.json, benchmark.png and gains.png in results/.

    python scripts/benchmark.py [WORKLOAD ...]

The workloads on real data need JAXREG_DATA to name the folder that holds mnist/ and tables/.
"""

import json
import os
import sys
from pathlib import Path

from jaxreg.cli.bench import bench
from jaxreg.plots.bench import gains

if __name__ == "__main__":
    results, data = Path("results"), os.environ.get("JAXREG_DATA")
    results.mkdir(exist_ok=True)
    if data is None:
        print("JAXREG_DATA is not set, so the workloads on real data are left out.", file=sys.stderr)
    bench(
        workload=sys.argv[1:] or ["all"],
        mnist=Path(data, "mnist") if data else None,
        tables=Path(data, "tables") if data else None,
        out=results / "benchmark.json",
        plot=results / "benchmark.png",
    )
    gains(json.loads((results / "benchmark.json").read_text())).savefig(results / "gains.png", dpi=110)
