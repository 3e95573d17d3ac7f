"""Peers that live in another environment, whose Python is named by JAXREG_PEER_PYTHON."""

import atexit
import os
import pickle
import subprocess
from functools import cache
from typing import Any

import numpy as np

from jaxreg.bench import lasso_peers
from jaxreg.bench.workloads import Problem

VARIABLE = "JAXREG_PEER_PYTHON"

_serving: list[tuple[Problem, Any]] = []  # at most one process, which holds its problem already


def version(module: str) -> str | None:
    """None if it is not there."""
    return _version(os.environ[VARIABLE], module) if os.environ.get(VARIABLE) else None


@cache
def _version(python: str, module: str) -> str | None:
    code = "import sys, importlib.metadata as m; print(m.version(sys.argv[1]))"
    return subprocess.run([python, "-I", "-c", code, module], capture_output=True, text=True).stdout.strip() or None


def path(name: str, problem: Problem, grid: np.ndarray, tol: float, threads: int) -> tuple[np.ndarray, np.ndarray]:
    try:
        if not _serving or _serving[0][0] is not problem:
            stop()
            command = [os.environ[VARIABLE], "-I", lasso_peers.__file__]
            pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            _serving.append((problem, subprocess.Popen(command, **pipes)))
            _send(tuple(problem))
        _send((name, grid, tol, threads))
        reply = pickle.load(_serving[0][1].stdout)
    except BaseException:  # it was cut off, and must not go on taking the cores
        stop()
        raise
    if isinstance(reply, str):
        raise RuntimeError(reply)
    coef = np.zeros((len(reply[2]), problem.X.shape[1]))
    coef[:, reply[0]] = reply[1]
    return coef, reply[2]


def _send(request: tuple) -> None:
    pickle.dump(request, _serving[0][1].stdin, protocol=4)
    _serving[0][1].stdin.flush()


@atexit.register
def stop() -> None:
    while _serving:
        with _serving.pop()[1] as process:
            process.kill()
