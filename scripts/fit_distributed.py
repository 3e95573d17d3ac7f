"""One process's part in a fit across machines. Start it once on each, with that machine's share of the rows.

    python scripts/fit_distributed.py SHARE.npz --coordinator HOST:PORT --processes 2 --id 0
    srun python scripts/fit_distributed.py 'share-{id}.npz'

A share holds the arrays X and y. Under Slurm, JAX finds the coordinator and the numbers for itself. Every process
prints the same result.
"""

import argparse
import json

import jax
import numpy as np

import jaxreg


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("share", help="{id} stands for the process's number")
    parser.add_argument("--family", default="logistic")
    parser.add_argument("--l2", type=float, default=0.0)
    parser.add_argument("--coordinator", help="the address of process 0, which listens there only")
    parser.add_argument("--processes", type=int)
    parser.add_argument("--id", type=int)
    args = parser.parse_args()

    jax.distributed.initialize(
        args.coordinator,
        args.processes,
        args.id,
        coordinator_bind_address=args.coordinator,
        cluster_detection_method="deactivate" if args.coordinator else None,
        heartbeat_timeout_seconds=30,
        shutdown_timeout_seconds=30,
    )
    with np.load(args.share.replace("{id}", str(jax.process_index()))) as share:
        model = jaxreg.fit(share["X"], share["y"], args.family, l2=args.l2, distributed=True)
    result = {"status": model.status, "coef": model.coef.tolist(), "intercept": np.asarray(model.intercept).tolist()}
    print(json.dumps(result))


if __name__ == "__main__":
    main()
