"""From a CSV file to a printed summary, as whole processes: `jaxreg fit`, and pandas with statsmodels.

python scripts/from_a_file.py
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from jaxreg.bench.timing import timed

LEVELS = {"region": 5, "product": 12, "channel": 3, "month": 12}
MEASURES = 8
RUNS = 3
PEER = """
import sys, pandas as pd, statsmodels.api as sm
table = pd.read_csv(sys.argv[1], engine="pyarrow")
X = sm.add_constant(pd.get_dummies(table.drop(columns="y"), drop_first=True, dtype=float))
print(sm.Logit(table["y"] == "yes", X, check_rank=False).fit(disp=False).summary())
"""


def write(path: Path, m: int) -> None:
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((m, MEASURES)).round(4)).add_prefix("measure")
    z = table.to_numpy() @ rng.normal(0, 0.4, MEASURES)
    for name, count in LEVELS.items():
        codes = rng.integers(count, size=m)
        table[name], z = np.array([f"{name} {k}" for k in range(count)])[codes], z + rng.normal(0, 0.5, count)[codes]
    table.assign(y=np.where(rng.random(m) < expit(z), "yes", "no")).to_csv(path, index=False)


def seconds(*words: str | Path) -> float:
    return timed(lambda: subprocess.run([sys.executable, *words], check=True, capture_output=True))[1]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for rows in (1000, 1_000_000):
            write(file := Path(folder, "table.csv"), rows)
            runs = [
                (seconds("-m", "jaxreg", "fit", file, "--target", "y"), seconds("-c", PEER, file))
                for _ in range(RUNS + 1)
            ]
            own, peer = np.min(runs[1:], axis=0)
            print(f"{rows:,} rows: {runs[0][0]:.2f} s, then {own:.2f} s; the peer {peer:.2f} s: {peer / own:.1f}x")
