"""Two real processes, on loopback."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import FAMILIES, problem

import jaxreg

TESTS = Path(__file__).parent.parent


def run_both(script, words):
    """What each process printed, as JSON."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [TESTS, TESTS.parent])), "JAX_PLATFORMS": "cpu"}
    commands = [[sys.executable, script, *words(address, str(me))] for me in range(2)]
    processes = [subprocess.Popen(each, env=env, stdout=subprocess.PIPE, text=True) for each in commands]
    try:
        outputs = [each.communicate(timeout=120)[0] for each in processes]
    finally:
        for each in processes:
            each.kill()
    return [[json.loads(line) for line in each.splitlines() if line.startswith("{")] for each in outputs]


@pytest.fixture(scope="module")
def said():
    lines = run_both(TESTS / "scale" / "share.py", lambda *words: words)
    return [{name: result for line in each for name, result in line.items()} for each in lines]


@pytest.mark.parametrize("case", [*FAMILIES, "batches", "empty", "global"])
def test_both_get_the_fit_of_all_the_rows(said, case):
    family = case if case in FAMILIES else "linear"
    wanted = jaxreg.fit(*problem(family, 3000, 4), family)
    status, coef, stderr = said[0][case]
    assert said[0][case] == said[1][case]
    assert status == "converged"
    np.testing.assert_allclose(coef, wanted.coef, atol=1e-7)
    if case == "linear":
        np.testing.assert_allclose(stderr, wanted.summary().stderr, rtol=1e-9)


def test_one_share_with_bad_rows_stops_both(said):
    assert "X[0, 0] is NaN" in said[1]["nan"]
    assert "process 1 failed with ValueError: X[0, 0] is NaN" in said[0]["nan"]


def test_when_one_dies_the_other_ends_with_an_error(said):
    assert "another process has ended" in said[0]["death"]
    assert "death" not in said[1]


def test_the_launch_script(tmp_path):
    X, y = problem("linear", 3000, 4)
    for me in range(2):
        np.savez(tmp_path / f"{me}.npz", X=X[me::2], y=y[me::2])
    rest = [tmp_path / "{id}.npz", "--family", "linear", "--processes", "2"]
    script = TESTS.parent / "scripts" / "fit_distributed.py"
    first, second = run_both(script, lambda address, me: [*rest, "--coordinator", address, "--id", me])
    assert first == second
    np.testing.assert_allclose(first[0]["coef"], jaxreg.fit(X, y).coef, atol=1e-10)
