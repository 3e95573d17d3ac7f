"""Results from every process of `jax.distributed`, on every process. They travel as plain arrays, never as pickles."""

import io
from collections.abc import Callable

import jax
import numpy as np

FIRST_BYTES = 2**12  # most messages take one exchange of this size
HEADER = 8


def is_first() -> bool:
    return jax.process_index() == 0


def gather[T](step: str, work: Callable[[], T]) -> list[T]:
    """Each process's result, in order. If one raises an error they all do, so that none is left waiting."""
    leaves, structure = jax.tree.flatten(_reported(work))
    return [structure.unflatten(each) for each in _agreed(step, leaves)]


def together[T](work: Callable[[], T]) -> T:
    """This process's own result, which stays here. Errors are shared as in `gather`."""
    found = _reported(work)
    _agreed("together", [])
    return found


def _reported[T](work: Callable[[], T]) -> T:
    try:
        return work()
    except Exception as error:
        _exchange("", f"{type(error).__name__}: {error}", [])
        raise


def _agreed(step: str, leaves: list) -> list[list]:
    messages = _exchange(step, "", leaves)
    for process, (theirs, error, *_) in enumerate(messages):
        if error:
            raise ValueError(f"process {process} failed with {error}")
        if theirs != step:
            raise RuntimeError(
                f"process {process} is out of step; all must make the same calls with the same options, and have "
                "the same versions and kind of processor"
            )
    return [message[2:] for message in messages]


def _exchange(step: str, error: str, leaves: list) -> list[list]:
    buffer = io.BytesIO()
    for each in (step, error, *leaves):
        np.save(buffer, np.asarray(each), allow_pickle=False)
    message = buffer.tell().to_bytes(HEADER) + buffer.getvalue()
    found = _all_gather(message, FIRST_BYTES)
    lengths = [int.from_bytes(each[:HEADER].tobytes()) for each in found]
    if HEADER + max(lengths) > FIRST_BYTES:  # each size compiles, so there are few
        found = _all_gather(message, 1 << (HEADER + max(lengths)).bit_length())
    return [_arrays(each[HEADER : HEADER + length].tobytes()) for each, length in zip(found, lengths, strict=True)]


def _all_gather(message: bytes, size: int) -> np.ndarray:
    from jax.experimental.multihost_utils import process_allgather

    try:
        return process_allgather(np.frombuffer(message[:size].ljust(size), np.uint8))
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        raise ConnectionError(f"another process has ended, or cannot be reached: {error}") from None


def _arrays(message: bytes) -> list:
    buffer, found = io.BytesIO(message), []
    while buffer.tell() < len(message):
        found.append(np.load(buffer, allow_pickle=False)[()])
    return found
