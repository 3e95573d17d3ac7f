"""One of two processes, for test_processes.py. It prints a line for each case, and the last case kills process 1."""

import json
import os
import sys

import jax
import numpy as np
from support import FAMILIES, in_batches, problem

import jaxreg

SHAPE = 3000, 4


def shares(family):
    """Unequal, and the first lacks a class."""
    X, y = problem(family, *SHAPE)
    order = np.argsort(y, kind="stable")
    return [(X[rows], y[rows]) for rows in np.split(order, [400])]


def say(name, call):
    try:
        model = call()
        result = [model.status, model.coef.tolist(), model.summary().stderr.tolist() if name == "linear" else None]
    except (ValueError, ConnectionError) as error:
        result = str(error)
    print(json.dumps({name: result}), flush=True)


def main(address, me):
    limits = {"heartbeat_timeout_seconds": 10, "shutdown_timeout_seconds": 2, "cluster_detection_method": "deactivate"}
    jax.distributed.initialize(address, 2, me, coordinator_bind_address=address, **limits)
    for family in FAMILIES:
        say(family, lambda: jaxreg.fit(*shares(family)[me], family, tol=1e-16, distributed=True))  # noqa: B023

    (X, y), (all_X, all_y) = shares("linear")[me], problem("linear", *SHAPE)
    say("batches", lambda: jaxreg.fit(*([in_batches(X, y)] if me else [X, y]), distributed=True))
    say("empty", lambda: jaxreg.fit(all_X[: me * len(all_y)], all_y[: me * len(all_y)], distributed=True))
    with jax.enable_x64(True):
        rows = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "rows"), jax.P("rows"))
        spread = [jax.make_array_from_callback(each.shape, rows, each.__getitem__) for each in (all_X, all_y)]
    say("global", lambda: jaxreg.fit(*spread))
    say("nan", lambda: jaxreg.fit(X * (np.nan if me else 1), y, distributed=True))

    passes = iter([in_batches(X, y)] * 2)
    say(
        "death",
        lambda: jaxreg.fit((lambda: next(passes, None) or os._exit(9)) if me else in_batches(X, y), distributed=True),
    )


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
