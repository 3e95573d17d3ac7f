"""Parquet files, and folders of them, a few megabytes at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from jaxreg.tables import frames

BATCH_CELLS = 2**20
BUFFER_BYTES = 2**16  # for each column, so that no row group is read whole


def files(path: Path) -> list[Path]:
    """Names that start with a dot or an underscore are a writer's bookkeeping."""
    if not path.is_dir():
        return [path]
    found = [each for each in sorted(path.rglob("*")) if each.is_file()]
    if found := [each for each in found if not any(part[0] in "._" for part in each.relative_to(path).parts)]:
        return found
    raise ValueError(f"{path} has no Parquet files")


def tables(path: Path, wanted: list[str] | None = None) -> Iterator[Any]:
    for each in files(path):
        try:
            with each.open("rb") as file:
                yield from _of_file(file, each.relative_to(path).parent.parts, wanted)
        except pa.ArrowException as error:
            raise ValueError(f"cannot read {each} as Parquet: {error}") from None


def _of_file(file: Any, folders: tuple[str, ...], wanted: list[str] | None) -> Iterator[Any]:
    reader = pq.ParquetFile(file, buffer_size=BUFFER_BYTES, pre_buffer=False)
    schema = reader.schema_arrow
    own = [name for name in schema.names if (name in wanted if wanted else not name.startswith(frames.INDEX))]
    # A partitioned table keeps some columns in its folders' names.
    keys = {unquote(name): unquote(key) for name, is_key, key in (each.partition("=") for each in folders) if is_key}
    keys = {name: key for name, key in keys.items() if name not in own and (wanted is None or name in wanted)}
    batches = reader.iter_batches(max(1024, BATCH_CELLS // max(1, len(own))), columns=own)
    for batch in batches if reader.metadata.num_rows else [schema.empty_table()]:
        table = pa.table(batch).select(own)
        for name, key in keys.items():
            value = pa.scalar(None if key == "__HIVE_DEFAULT_PARTITION__" else key, pa.string())
            table = table.append_column(name, pa.repeat(value, len(table)).dictionary_encode())
        yield table if wanted is None else pa.table(frames.columns_of(table, wanted))
