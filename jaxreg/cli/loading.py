"""A file's examples for `jaxreg fit`. Nothing here needs JAX, which loads meanwhile."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

from jaxreg.cli import terminal
from jaxreg.tables import examples, files, libsvm
from jaxreg.tables.examples import Roles
from jaxreg.tables.sheets import Options


class Data(NamedTuple):
    """`parts` gives tables, or else pairs of X and y."""

    parts: Callable[[], Iterator[Any]]
    classes: int | None
    stream: bool
    given: tuple | None = None  # the columns of y, the weights and the offset, if the parts are tables
    cluster: Any = None
    encoding: dict[str, Any] | None = None  # what the model is to remember of the file


def load(path: Path, reading: Options, roles: Roles, stream: bool | None, in_memory: bool) -> Data:
    with files.naming(path):
        stream = files.memory_needed(path) > psutil.virtual_memory().available if stream is None else stream
        if stream and in_memory:
            raise ValueError("--cv and --cluster need the rows in memory; pass --no-stream if they fit")
        return (_of_libsvm if files.is_libsvm(path, reading) else _of_table)(path, reading, roles, stream)


def _of_table(path: Path, reading: Options, roles: Roles, stream: bool) -> Data:
    file = files.read(path, reading)
    for each in file.notes:
        terminal.note(each)
    if not roles.target and not (path.suffix.lower() == ".npz" and "y" in file.names):
        raise ValueError("name the column to predict, as in --target last")
    roles = roles._replace(target=roles.target or "y").found(file)
    found = examples.read(file, roles, stream)
    for each in found.notes:
        terminal.note(each)
    return Data(
        found.tables,
        found.classes,
        stream,
        roles[:3],
        found.cluster,
        {"layout": None if file.header else tuple(file.names), "decimal": file.decimal},
    )


def _of_libsvm(path: Path, reading: Options, roles: Roles, stream: bool) -> Data:
    if any(roles[1:]):
        raise ValueError("it is in LIBSVM's format, which has no columns to name: each line starts with its target")
    held = None if stream else list(libsvm.batches(path, reading.encoding))
    first, end, labels = 1, 1, np.zeros(0)
    for X, y in held or libsvm.batches(path, reading.encoding):
        first, end, labels = min(first, X.indices.min(initial=1)), max(end, X.shape[1]), np.union1d(labels, y)[:3]

    def parts() -> Iterator[tuple]:
        return ((libsvm.shaped(X, first, end - first), y) for X, y in held or libsvm.batches(path, reading.encoding))

    return Data(parts, 2 if len(labels) == 2 else None, stream, encoding={"first_index": int(first)})
