"""The benchmark's bookkeeping and its checks of answers. No test here depends on a speed."""

import json
import signal
import time
from functools import partial

import pytest
from typer.testing import CliRunner

from jaxreg.bench import fits, kernels, machine, report, run, timing
from jaxreg.bench.peers import PEERS, Peer
from jaxreg.bench.workloads import Workload, synthetic
from jaxreg.cli import app
from jaxreg.plots import bench as figures


def careless(problem, tol):
    return 0 * problem.X[0], 0.0


@pytest.fixture(scope="module")
def results():
    peers = [peer for peer in PEERS if peer.name in ("sklearn lbfgs", "optax.lbfgs")] + [
        Peer("careless", "numpy", ("logistic",), careless),
        Peer("broken", "numpy", ("logistic",), lambda *_: 1 / 0),
        Peer("missing", "no_such_module", ("logistic",), careless),
    ]
    workloads = {"$tiny$": Workload(600, lambda: synthetic(200, 3)), "vast": Workload(10**15, pytest.fail)}
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(run.CONTESTS, "fit", run.CONTESTS["fit"]._replace(peers=peers))
        for module in (fits, kernels, machine):
            patch.setattr(module, "warm_seconds", lambda call, *_: timing.timed(call)[1])
        patch.setattr(fits, "GRACE", 60.0)
        patch.setattr(fits.jax, "clear_caches", lambda: None)
        patch.setattr(machine, "STREAM_BYTES", dict.fromkeys((True, False), 2**20))
        patch.setattr(machine, "MATRIX_SIDE", dict.fromkeys((True, False), 64))
        patch.setattr(kernels.gradients, "logistic", lambda theta, X, y: theta)
        return run.run(workloads, [100], patience=60.0)


def test_only_right_answers_score(results):
    scored = {each["solver"] for each in results["fits"] if each["warm"]}
    assert {"jaxreg", "sklearn lbfgs", "optax.lbfgs"} <= scored
    assert not {"careless", "broken"} & scored
    assert {each["kernel"] for each in results["kernels"] if not each["correct"]} == {"gradient, by hand"}
    assert not any("by hand" in name for name in report.warm_times(results))


def test_what_was_not_run_is_listed(results):
    notes = " ".join(report.notes(results))
    assert "Skipped vast" in notes
    assert "Absent peers: no_such_module" in notes
    assert any("ZeroDivisionError" in row[-1] for row in report.fit_table(results).rows)


def test_a_run_that_is_out_of_time_keeps_what_it_has(monkeypatch):
    def race(contest, problem, *_):
        while len(problem.y) == 20:
            time.sleep(0.01)
        return [{"solver": "jaxreg"}]

    monkeypatch.setattr(machine, "ceilings", dict)
    monkeypatch.setattr(fits, "race", race)
    workloads = {str(m): Workload(m, partial(synthetic, m, 1)) for m in (10, 20, 30, 40)}
    results = run.run(workloads, [], 1.0, seconds=2.0)
    assert [each["workload"] for each in results["fits"]] == ["30", "40"]
    assert results["skipped"] == [{"name": name, "reason": "ran out of time"} for name in ("20", "10")]


def test_two_results_are_compared(results, tmp_path):
    faster = results | {"fits": [each | {"warm": each["warm"] and each["warm"] / 4} for each in results["fits"]]}
    for name, each in (("a", results), ("b", faster)):
        (tmp_path / name).write_text(json.dumps(each, allow_nan=False))
    words = ["bench", "--compare", tmp_path / "a", tmp_path / "b", "--plot", tmp_path / "compare.svg"]
    lines = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout.splitlines()
    assert "4.00x" in next(line for line in lines if "$tiny$: jaxreg" in line)
    figures.draw(results).savefig(tmp_path / "one.svg")
    (gains := figures.gains(results)).savefig(tmp_path / "gains.svg")
    assert all("$tiny$" in (tmp_path / name).read_text() for name in ("one.svg", "compare.svg", "gains.svg"))
    own, *peers = (each["warm"] for each in results["fits"] if each["correct"] and each["workload"] == "$tiny$")
    assert 1 + gains.axes[0].patches[0].get_width() == pytest.approx(min(peers) / own)


def test_the_size_from_which_a_device_wins():
    times = {10: (2.0, 1.0), 100: (1.0, 2.0), 1000: (1.0, 9.0)}
    records = [
        {"workload": str(rows), "rows": rows, "columns": 5, "solver": solver, "warm": warm}
        for rows, pair in times.items()
        for solver, warm in zip(("jaxreg", "jaxreg on the CPU"), pair, strict=True)
    ]
    assert "from NumPy: from 500 cells up" in report.notes({"fits": records, "skipped": [], "absent": []})[0]


def test_a_peer_with_its_data_on_the_device_is_set_against_the_like(monkeypatch):
    monkeypatch.setattr(machine, "on_cpu", lambda: False)
    monkeypatch.setattr(fits.jax, "clear_caches", lambda: None)
    monkeypatch.setattr(fits, "warm_seconds", lambda call, *_: 1.0 if type(call.args[-1]) is float else 0.25)
    contest = run.CONTESTS["fit"]._replace(peers=[peer for peer in PEERS if peer.name == "optax.lbfgs"])
    with fits.jax.enable_x64(True):
        records = {each["solver"]: each for each in fits.race(contest, synthetic(200, 3), 60.0, lambda _: None)}
    records["jaxreg, data on device"]["warm"] = 0.1
    table = report.fit_table({"fits": [each | {"workload": "tiny"} for each in records.values()]})
    ratios = {row[1]: row[4] for row in table.rows}
    assert (ratios["optax.lbfgs"], ratios["optax.lbfgs, data on device"]) == ("4.0x", "10.0x")


@pytest.mark.parametrize("handler", [signal.default_int_handler, signal.SIG_IGN], ids=["foreground", "background"])
def test_a_slow_peer_is_cut_off(handler):
    def slow():
        for _ in range(3000):
            time.sleep(0.01)

    before = signal.signal(signal.SIGINT, handler)
    try:
        with pytest.raises(TimeoutError):
            timing.within(0.05, slow)
        assert signal.getsignal(signal.SIGINT) is handler
    finally:
        signal.signal(signal.SIGINT, before)
