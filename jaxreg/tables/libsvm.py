"""LIBSVM's format: on each line a label, and then `index:value` for each nonzero."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from jaxreg.tables import delimited, spelling
from jaxreg.tables.values import pc
from jaxreg.text import quoted

MAX_INDEX = 2**26
BATCH_CHARACTERS = 2**24
LINE = re.compile(r"\s*[-+0-9.eE]+(\s+qid:\d+)?\s+\d+:[-+0-9.eE]+(\s|$)")


def recognises(path: Path, encoding: str) -> bool:
    head = [
        each for line in islice(delimited.lines(path, encoding), 100) if len((each := line.split("#")[0]).split()) > 1
    ]
    return sum(LINE.match(line) is not None for line in head) > len(head) / 2


def batches(path: Path, encoding: str) -> Iterator[tuple[Any, np.ndarray]]:
    """X and y. Column j of X is index j, and each batch is as wide as its own greatest."""
    held, size, first = [], 0, 1
    for line in delimited.lines(path, encoding):
        held.append(line)
        if (size := size + len(line)) > BATCH_CHARACTERS:
            yield _parse(held, first)
            held, size, first = [], 0, first + len(held)
    if held:
        yield _parse(held, first)


def _parse(lines: list[str], first: int) -> tuple[Any, np.ndarray]:
    from scipy.sparse import csr_array

    text = pc.utf8_trim_whitespace(pc.replace_substring_regex(pa.array(lines, pa.large_string()), r"#.*|\sqid:\d+", ""))
    numbers = np.flatnonzero(np.asarray(pc.binary_length(text)))
    words = pc.utf8_split_whitespace(text.take(numbers))
    starts, pairs = (
        np.asarray(words.offsets) - np.arange(len(numbers) + 1),
        pc.split_pattern(pc.list_slice(words, 1).flatten(), ":"),
    )
    try:
        if np.any(np.asarray(pc.list_value_length(pairs)) != 2):
            raise pa.ArrowInvalid
        y, pairs = (
            np.asarray(pc.list_element(words, 0).cast(pa.float64())),
            np.asarray(pairs.flatten().cast(pa.float64())),
        )
        index, value = pairs[::2], pairs[1::2].copy()
        if not (
            np.isfinite(y).all()
            and np.isfinite(value).all()
            and np.all((index >= 0) & (index <= MAX_INDEX) & (index == np.floor(index)))
        ):
            raise pa.ArrowInvalid
    except pa.ArrowInvalid:
        raise _fault(words.to_pylist(), numbers + first) from None
    X = csr_array((value, index.astype(np.int32), starts.astype(np.int32)), (len(y), int(index.max(initial=0)) + 1))
    X.sum_duplicates()
    if X.nnz < len(value):
        raise ValueError(f"line {first + numbers[np.argmax(X.indptr[1:] != starts[1:])]:,} has an index twice")
    return X, y


def _fault(rows: list[list[str]], lines: np.ndarray) -> ValueError:
    def finite(word: str) -> bool:
        return re.match(spelling.NUMBER, word) is not None and bool(np.isfinite(float(word)))

    for line, (label, *pairs) in zip(lines, rows, strict=True):
        if not finite(label):
            return ValueError(f"line {line:,} starts with {quoted(label)}, but must start with a number, its label")
        for pair in pairs:
            index, _, value = pair.partition(":")
            if not re.fullmatch("[0-9]{1,20}", index) or int(index) > MAX_INDEX or not finite(value):
                return ValueError(
                    f"line {line:,} has {quoted(pair)}, but needs index:number, with an index up to {MAX_INDEX:,}"
                )
    return ValueError("the file is not in LIBSVM's format")


def shaped(X: Any, first: int, width: int) -> Any:
    """The columns from index `first` on. A model has learned nothing of others, so they count for nothing."""
    X.resize((X.shape[0], first + width))
    return X[:, first:] if first else X
