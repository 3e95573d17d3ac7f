"""A column of text, as numbers or as levels."""

import re
import unicodedata
from typing import Any

import numpy as np
import pyarrow as pa

from jaxreg.tables import spelling, values
from jaxreg.tables.encoding import label
from jaxreg.tables.values import Place, flags, pc
from jaxreg.text import quoted

TRIAL = 64  # cells


def _plain(column: Any) -> Any:
    """None unless Arrow can read every cell. A cast that fails takes long, so a few cells go first."""
    try:
        column[:TRIAL].cast(pa.float64())
        return column.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _trimmed(column: Any, missing: tuple[str, ...]) -> Any:
    column = pc.utf8_trim_whitespace(column)
    return pc.if_else(pc.is_in(column, pa.array(missing)), pa.scalar(None, column.type), column)


def _with_point(column: Any, decimal: str | None) -> Any:
    column = _trimmed(column, spelling.MISSING_NUMBER)
    if pc.any(pc.is_in(column[:TRIAL], truths := pa.array(spelling.TRUTHS))).as_py():
        codes = pc.index_in(column, truths)
        if codes.null_count == column.null_count:
            return pc.divide(codes, len(truths) // 2).cast(column.type)
    gap = f"[{spelling.GAPS}]"
    if pc.any(spaced := pc.match_substring_regex(column, spelling.SPACED)).as_py():
        column = pc.if_else(spaced, pc.replace_substring_regex(column, gap, ""), column)
    if decimal is None:
        return column
    grouped = pc.match_substring_regex(column, spelling.GROUPED[decimal])
    column = pc.if_else(grouped, pc.replace_substring(column, "." if decimal == "," else ",", ""), column)
    return pc.replace_substring(column, ",", ".") if decimal == "," else column


def as_numbers(column: Any, decimal: str | None) -> Any:
    """None if some cell is neither a number nor missing."""
    found = None if decimal == "," else _plain(column)
    if found is None and len(column) > TRIAL and as_numbers(column[:TRIAL], decimal) is None:
        return None
    return _plain(_with_point(column, decimal)) if found is None else found


def numbers(name: str, column: Any, decimal: str | None, place: Place) -> Any:
    if (found := as_numbers(column, decimal)) is not None:
        return found
    strays = flags(pc.invert(pc.match_substring_regex(_with_point(column, decimal), spelling.NUMBER)))
    word = column[first := int(np.argmax(strays))].as_py().strip()
    remedy = "correct it, or name the column in --categorical"
    if re.match(spelling.DECIMAL_COMMA, word):
        remedy = 'pass --decimal "," if that is a decimal comma, or --decimal "." if it marks thousands'
    raise ValueError(f"column {quoted(name)} holds numbers, but {place(first)} has {quoted(word)}; {remedy}")


def require_finite(name: str, column: Any, place: Place) -> None:
    if pa.types.is_floating(column.type) and pc.any(infinite := pc.is_inf(column)).as_py():
        raise values.infinite(name, place(pc.index(infinite, True).as_py()))


def levels(column: Any) -> Any:
    """A dictionary column, in which padding and the two ways to write an accent make no difference."""
    column = column.dictionary_encode().combine_chunks()
    clean = _trimmed(column.dictionary, spelling.MISSING)
    if not pc.all(pc.string_is_ascii(clean), min_count=0).as_py():
        clean = pa.array([each and unicodedata.normalize("NFC", each) for each in clean.to_pylist()], clean.type)
    clean = clean.dictionary_encode()
    return pa.chunked_array([pa.DictionaryArray.from_arrays(clean.indices.take(column.indices), clean.dictionary)])


def categories(column: Any, decimal: str | None) -> Any:
    """Levels that are all numbers are taken as numbers, so that 10 follows 9, and 1.0 is 1."""
    if values.is_text(column.type):
        column = levels(column.cast(pa.large_string()))
    found, codes, declared = values.coded(column)
    if values.is_text(found.type) and (numbers := as_numbers(found, decimal)) is not None:
        found = numbers if np.all(np.abs(np.asarray(numbers)) < 2**53) else found
    if not declared:
        distinct = found.drop_null().unique()
        distinct = distinct.take(pc.sort_indices(distinct))
        codes, found = np.append(np.asarray(pc.index_in(found, distinct).fill_null(-1)), np.int32(-1))[codes], distinct
    return pa.chunked_array(
        [pa.DictionaryArray.from_arrays(pa.array(codes, pa.int32(), mask=codes < 0), found, ordered=True)]
    )


def require_one_spelling(name: str, column: Any, place: Place) -> None:
    found, codes, _ = values.coded(column)
    seen, counts = {}, np.bincount(codes[codes >= 0], minlength=len(found))
    words = list(map(label, found.to_pylist()))
    for i in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist():
        key = " ".join(unicodedata.normalize("NFKC", words[i]).casefold().rstrip(".").split())
        if (usual := seen.setdefault(key, i)) != i:
            raise ValueError(
                f"column {quoted(name)} has {quoted(words[i])} in {place(int(np.argmax(codes == i)))}, and elsewhere "
                f"{quoted(words[usual])}; spell them alike, or name the column in --categorical if they differ"
            )
