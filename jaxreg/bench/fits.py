"""Whole fits, side by side, each to the same accuracy."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any

import jax
import numpy as np

from jaxreg.bench import ON_DEVICE, machine
from jaxreg.bench.peers import Answer, Contest, Peer
from jaxreg.bench.timing import timed, warm_seconds, with_peak_bytes, within
from jaxreg.bench.workloads import Problem

Record = dict[str, Any]

ACCURACY = 1e-8  # the relative gap to the optimal cost that a fit must come within
TOLERANCES = 10.0 ** -np.arange(2, 17)
FAR_BEHIND = 2.0  # a peer that is still short after this many times the best peer's time is cut off
GRACE = 1.0  # seconds that every peer gets in any case
ROUNDS = 5  # in which jaxreg and the fastest peer take turns
TURN = 0.1  # seconds, or three calls if those take longer


def race(contest: Contest, problem: Problem, patience: float, doing: Callable[[str], None]) -> list[Record]:
    """A record for jaxreg, then for each peer. A peer's call is cut off after `patience` seconds."""
    records, rival, time_for_turns = [], None, patience / ROUNDS
    doing("jaxreg")
    best = contest.own(problem, tol=1e-16)

    def attempt(call: Callable[[], Answer]) -> Record:
        (answer, seconds), memory = with_peak_bytes(partial(timed, call))
        gap = float(np.nan_to_num(contest.gap(problem, best, answer), nan=1e300, posinf=1e300))
        return {
            "first": seconds,
            "warm": None,
            "gap": gap,
            "peak_bytes": memory,
            "correct": abs(gap) <= ACCURACY,
        }

    def cold_and_warm(call: Callable[[], Answer]) -> Record:
        jax.clear_caches()
        record = attempt(call)
        return record | {"warm": warm_seconds(call) if record["correct"] else None}

    for name, call in _own_entries(contest.own, problem):
        records.append({"solver": name, "peer": False} | cold_and_warm(call))
    for peer in (peer for peer in contest.peers if peer.installed and peer.suits(problem)):
        doing(peer.name)
        record = _of_peer(peer.name, partial(_at_loosest, peer, problem, patience, attempt), patience)
        records.append(record)
        if record["correct"] and peer.place and not machine.on_cpu():
            placed = partial(_placed, peer, problem, record["tol"], cold_and_warm)
            records.append(_of_peer(peer.name + ON_DEVICE, placed, patience))
        if record["correct"] and (rival is None or record["warm"] < rival[0]["warm"]):
            rival = record, partial(peer.fit, problem, record["tol"])
            patience = min(patience, GRACE + FAR_BEHIND * record["warm"])
    if rival is not None and records[0]["correct"]:
        doing("taking turns")
        _take_turns([(records[0], partial(contest.own, problem)), rival], time_for_turns)
    return records


def _of_peer(name: str, measure: Callable[[], Record], patience: float) -> Record:
    record = {"solver": name, "peer": True, "correct": False, "warm": None}
    try:
        with warnings.catch_warnings(action="ignore"):
            return record | measure()
    except TimeoutError:
        return record | {"cut_off": patience}
    except Exception as error:  # a peer's fault, or its lack of memory, must not lose the run
        return record | {"error": f"{type(error).__name__}: {error}"[:200]}


def _placed(peer: Peer, problem: Problem, tol: float, measure: Callable[[Callable[[], Answer]], Record]) -> Record:
    assert peer.place
    return measure(partial(peer.fit, problem._replace(X=jax.block_until_ready(peer.place(problem.X))), tol))


def _take_turns(entries: list[tuple[Record, Callable[[], Answer]]], seconds: float) -> None:
    """Improve the warm times in alternation, so that a slow spell of a shared machine falls on both sides."""
    rounds = min(ROUNDS, int(seconds / (3 * sum(record["warm"] for record, _ in entries))))
    for record, call in entries * rounds:
        with warnings.catch_warnings(action="ignore"):
            record["warm"] = min(record["warm"], warm_seconds(call, TURN))


def _own_entries(own: Callable[[Problem], Answer], problem: Problem) -> Iterator[tuple[str, Callable[[], Answer]]]:
    yield "jaxreg", partial(own, problem)
    if not machine.on_cpu():
        if isinstance(problem.X, np.ndarray):
            yield "jaxreg" + ON_DEVICE, partial(own, problem._replace(X=jax.device_put(problem.X)))
        yield "jaxreg on the CPU", partial(_on_cpu, own, problem)


def _on_cpu(own: Callable[[Problem], Answer], problem: Problem) -> Answer:
    with jax.default_device(jax.devices("cpu")[0]):
        return own(problem)


def _at_loosest(peer: Peer, problem: Problem, patience: float, attempt: Callable[..., Record]) -> Record:
    """The peer at the loosest tolerance, to half a decade, that is accurate enough."""
    if not peer.outside:
        import_module(peer.module)
    call, record = partial(peer.fit, problem), {}
    if peer.compiles:
        call(np.inf)
    for tol in TOLERANCES.tolist():
        record = within(patience, partial(attempt, partial(call, tol))) | {"tol": tol}
        if record["correct"] or not peer.has_tolerance:
            break
    if not record["correct"]:
        return record
    if peer.has_tolerance:
        looser = attempt(partial(call, 3 * record["tol"])) | {"tol": 3 * record["tol"]}
        record = looser if looser["correct"] else record
    if peer.compiles:
        jax.clear_caches()
        record |= attempt(partial(call, record["tol"]))
    return record | {"warm": warm_seconds(partial(call, record["tol"]))}
