"""Data frames of pandas, Polars and Arrow, as Arrow's tables. Numbers are not copied."""

import sys
from collections import Counter
from typing import Any

import numpy as np

from jaxreg.text import listed, quoted

INDEX = "__index_level_"  # what Arrow calls the row labels of pandas
MAX_COLUMNS = 100_000  # of a table; wider data belong in an array or a sparse matrix


def is_frame(value: Any) -> bool:
    return hasattr(value, "columns") and hasattr(value, "__arrow_c_stream__")


def names_of(frame: Any) -> list[str]:
    return checked(
        [str(each) for each in (frame.column_names if hasattr(type(frame), "column_names") else frame.columns)]
    )


def checked(names: list[str]) -> list[str]:
    if len(names) > MAX_COLUMNS:
        raise ValueError(f"the table has {len(names):,} columns, but the limit is {MAX_COLUMNS:,}; pass an array")
    require_distinct(names, "columns")
    return names


def require_distinct(names: list[str], what: str) -> None:
    if len(set(names)) < len(names):
        twice = [quoted(name) for name, count in Counter(names).items() if count > 1]
        raise ValueError(f"several {what} are called {listed(twice)}; rename them")


def columns_of(frame: Any, wanted: list[str]) -> dict[str, Any]:
    places = {name: j for j, name in enumerate(names_of(frame))}
    if absent := [quoted(name) for name in wanted if name not in places]:
        raise ValueError(f"there is no column {listed(absent)}; the columns are {listed(list(places))}")
    if hasattr(type(frame), "column_names"):
        every = frame.columns
    else:
        every = [each for _, each in frame.items()] if _is_pandas(frame) else frame.get_columns()
    return {name: column(name, every[places[name]]) for name in wanted}


def column(name: str, values: Any) -> Any:
    """As a chunked array, whose dictionary is ordered if its levels have a declared order."""
    import pyarrow as pa

    try:
        if isinstance(getattr(values, "dtype", None), np.dtype) and values.dtype.kind in "iuf":
            values = np.asarray(values)
            values = pa.array(values if values.dtype.itemsize in (4, 8) else values.astype(float))
        elif _is_pandas(values):
            values = pa.array(_declared(values) if hasattr(values, "cat") else values)
        elif hasattr(values, "to_arrow"):
            values = values.to_arrow()
        elif not isinstance(values, pa.Array | pa.ChunkedArray):
            values = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError) as error:
        raise ValueError(f"column {quoted(name)} must hold only numbers or only text: {error}") from None
    return values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])


def _declared(series: Any) -> Any:
    """Levels that are neither numbers nor text, such as intervals, go by their names."""
    series = series.cat.as_ordered()
    return series if series.cat.categories.dtype.kind in "biuf" else series.cat.rename_categories(str)


def require_aligned(name: str, values: Any, frame: Any) -> None:
    """pandas pairs rows by their labels, and everyone else by their places. The two must not disagree."""
    both = _is_pandas(values) and _is_pandas(frame) and len(values) == len(frame)
    if both and not values.index.equals(frame.index) and values.index.isin(frame.index).all():
        raise ValueError(f"{name} has X's row labels in another order; use {name}.loc[X.index], or .to_numpy()")


def _is_pandas(value: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.DataFrame | pandas.Series)
