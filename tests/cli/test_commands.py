import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from jaxreg.cli import app


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def test_help_does_not_wait_for_jax():
    code = "import sys, jaxreg, jaxreg.cli; print('jax' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_ufldl_runs_on_embedded_data(tmp_path):
    result = run("ufldl", "--json", "--plot", tmp_path / "plot.png")
    scores = json.loads(result.stdout)
    assert list(scores) == ["housing", "digits", "softmax"]
    assert 4 < scores["housing"]["train_rms"] < 5
    assert scores["digits"]["test_accuracy"] > 0.98
    assert scores["softmax"]["test_accuracy"] > 0.85
    assert "sample" in result.stderr
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("solver", ["newton", "adam"])
def test_every_solver_reaches_the_same_prices(solver):
    assert "4.856 RMS" in run("ufldl", "housing", "--solver", solver).stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["ufldl", "--mnist", "[red]no\x1b[2Jwhere"], "[red]no\\x1b[2Jwhere is not a folder"),
        (["ufldl", "--plot", "plot.doc"], "cannot tell the format"),
        (["check", "cubic"], "must be one of"),
        (["check", "no_such_module:f"], "cannot load"),
        (["bench", "--workload", "huge"], "no workload is called"),
        (["bench", "--compare", __file__, __file__], "is not JSON"),
    ],
)
def test_bad_input_ends_in_one_line(words, message):
    result = run(*words)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1


def test_check_verifies_every_family():
    result = run("check", "--json")
    reports = json.loads(result.stdout)
    assert {"linear at zero", "logistic in the tails", "softmax at a random point"} <= reports.keys()
    assert {report["verdict"] for report in reports.values()} == {"pass"}
    assert result.exit_code == 0


def test_check_fails_a_users_wrong_gradient(tmp_path, monkeypatch):
    (tmp_path / "own_cost.py").write_text(
        "print('hello')\nf = lambda x: (x**3).sum()\ng = lambda x: 3 * x**2 * [1, -1]"
    )
    monkeypatch.syspath_prepend(tmp_path)
    result = run(
        "check", "own_cost:f", "--grad", "own_cost:g", "--at", "[1, 2]", "--json", "--plot", tmp_path / "t.svg"
    )
    assert result.exit_code == 1
    assert [entry["index"] for entry in json.loads(result.stdout)["own_cost:f"]["wrong"]] == [[1]]
    assert (tmp_path / "t.svg").exists()
    assert run("check", "own_cost:f").exit_code == 0
