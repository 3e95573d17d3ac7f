"""A model's predictions for a file, written as CSV a part at a time."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from jaxreg.cli import terminal
from jaxreg.fitting.means import means
from jaxreg.fitting.result import Fit
from jaxreg.tables import files, libsvm, sample, spelling
from jaxreg.tables.choice import Kind
from jaxreg.tables.encoding import Encoding, Variable, label
from jaxreg.tables.sheets import Options
from jaxreg.text import printable


def write(model: Fit, path: Path, reading: Options, sink: BinaryIO) -> None:
    if model.had_offset and not (model.origin.encoding and model.origin.encoding.offset):
        raise ValueError("the model has an offset that is no column of a table, so predict with it in Python")
    empty, classes = 0, [] if model.classes is None else list(map(label, model.classes.tolist()))
    for i, (z, absent) in enumerate(_predictors(model, path, reading)):
        if classes:
            chances = means(model.model, np.stack([-z, z], axis=1) if z.ndim == 1 else z)
            columns = {"prediction": np.array(list(map(_inert, classes)))[chances.argmax(axis=1)]}
            columns |= {printable(f"probability[{each}]"): chances[:, k] for k, each in enumerate(classes)}
        else:
            found = means(model.model, z)
            columns = (
                {"prediction": found} if z.ndim == 1 else {f"prediction[{k}]": each for k, each in enumerate(found.T)}
            )
        # An empty line would not count as a row.
        gap = "NA" if len(columns) == 1 else ""
        table = pa.table({name: pa.array(each, mask=absent) for name, each in columns.items()})
        arrow_csv.write_csv(table, sink, arrow_csv.WriteOptions(include_header=i == 0, null_string=gap))
        empty += int(absent.sum())
    if empty:
        terminal.note(f"Rows that have a missing value, and so no prediction: {empty:,}.")


def _inert(text: str) -> str:
    """A label that neither a terminal nor a spreadsheet will act on."""
    text = printable(text)
    return "'" + text if re.match(r"\s*[-=+@]", text) and not re.match(spelling.NUMBER, text) else text


def _predictors(model: Fit, path: Path, reading: Options) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    encoding = model.origin.encoding
    with files.naming(path):
        if files.is_libsvm(path, reading):
            if encoding and encoding.variables:
                raise ValueError("it is in LIBSVM's format, but the model needs columns with names")
            for X, y in libsvm.batches(path, reading.encoding):
                first = encoding.first_index or 0 if encoding else 1
                yield model.predictor(libsvm.shaped(X, first, len(model.coef))), np.zeros(len(y), bool)
            return
        if encoding is None or encoding.first_index is not None:
            encoding = Encoding(tuple(map(Variable, model.names)))
        wanted = [*encoding.variables, *map(Variable, filter(None, [encoding.offset]))]
        file = files.read(
            path,
            reading._replace(
                hints=[each.name for each in wanted], every_row=True, comma_likely=encoding.decimal == ","
            ),
        )
        places, first = _places(file, encoding, wanted, model.origin.encoding is None), 0
        for each in file.notes:
            terminal.note(each)
        for table in file.tables():
            columns = {
                each.name: file.typed(places[each.name], table[places[each.name]], _kind(each), first)
                for each in wanted
            }
            frame = pa.table(columns) if columns else table
            X, offset, absent = sample.for_prediction(
                frame, encoding, encoding.offset, lambda row, first=first: file.place(first + row)
            )
            yield model.predictor(X, offset), absent
            first += len(table)


def _kind(variable: Variable) -> Kind:
    return Kind.LEVELS if variable.levels and isinstance(variable.levels[0], str) else Kind.NUMBER


def _places(file: Any, encoding: Encoding, wanted: list[Variable], bare: bool) -> dict[str, str]:
    """The file's column for each of the model's."""
    if file.header:
        return {each.name: file.find(each.name, by_place=False) for each in wanted}
    layout = [each.name for each in wanted] if bare else list(encoding.layout or ())
    if not layout:
        raise ValueError("it has no header, but the model finds its columns by name; add one, or pass --header")
    if len(file.names) == len(layout) - 1:
        layout = [name for name in layout if name != encoding.target]
    if len(file.names) != len(layout):
        raise ValueError(f"it has {len(file.names)} columns and no header, but the model was fitted on {len(layout)}")
    return dict(zip(layout, file.names, strict=True))
