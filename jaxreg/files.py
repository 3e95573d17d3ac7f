"""Writing a file so that a failure leaves the old one whole."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from shutil import copymode
from typing import BinaryIO


def destination(path: str | PathLike) -> Path:
    """The file that writing to `path` would make or replace."""
    target = Path(path).resolve()
    if target.is_dir() or not target.parent.is_dir():
        raise ValueError(f"cannot write {path}: name a file in a folder that exists")
    return target


@contextmanager
def replaced(path: str | PathLike) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete."""
    target = destination(path)
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
