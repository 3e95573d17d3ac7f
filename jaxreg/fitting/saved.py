"""A model as a file of plain data. docs/files.md has the format."""

import io
import json
import math
import zipfile
from dataclasses import fields, replace
from os import PathLike
from typing import Any, cast

import numpy as np

from jaxreg import files
from jaxreg.design.columns import Columns
from jaxreg.families import FAMILIES, Family
from jaxreg.families.family import identity, zero
from jaxreg.fitting.result import Fit
from jaxreg.inference.goodness import Goodness
from jaxreg.inference.summary import Summary
from jaxreg.inference.uncertainty import Uncertainty
from jaxreg.status import Status
from jaxreg.tables.origin import Origin
from jaxreg.text import quoted

FORMAT, VERSION = "jaxreg model", 1
INDEX = "model.json"
FACTS = ("family", "cost", "message", "n_iter", "had_offset", "stopped_short")
ARRAYS = ("coef", "intercept", "history", "dependent", "separating", "l1", "l2")
SUMMARY_FACTS = ("terms", "cov", "clusters", "notes", "sample")
FIGURES = (*(each.name for each in fields(Goodness)), "df")
MATRICES = ("basis", "inner", "null")


class _UnfitError(ValueError):
    """The file is sound, but cannot be used as it is."""


def save(model: Fit, path: str | PathLike) -> None:
    arrays = {name: getattr(model, name) for name in ARRAYS}
    if model.classes is not None:
        arrays["classes"] = np.array(model.classes.tolist()) if model.classes.dtype.kind in "OT" else model.classes
    summaries = []
    for i, (options, table) in enumerate(model.summaries.items()):
        figures = {name: float(getattr(table, name)) for name in FIGURES}
        figures = {name: each if math.isfinite(each) else str(each) for name, each in figures.items()}
        summaries.append({"options": options} | {name: getattr(table, name) for name in SUMMARY_FACTS} | figures)
        own: dict[str, Any] = {"estimate": table.estimate}
        if known := table.uncertainty:
            own |= known.columns._asdict() | {name: getattr(known, name) for name in MATRICES}
        arrays |= {f"summary{i}/{name}": each for name, each in own.items()}
    index = {"format": FORMAT, "version": VERSION, "status": model.status} | {
        name: getattr(model, name) for name in FACTS
    }
    index["own"] = model.own and {"outputs": model.own.outputs, "needs_family": model.own.mean is not identity}
    index |= {"origin": model.origin.as_data(), "summaries": summaries}
    with files.replaced(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(INDEX), json.dumps(index, indent=1, allow_nan=False))
        for name, each in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, np.asarray(each), allow_pickle=False)


def load(path: str | PathLike, family: Family | None = None) -> Fit:
    """A model that `Fit.save` wrote. Nothing in the file is run.

    A file holds no code, so a model whose own `Family` has a `mean` needs that family again.
    """
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if any(each.compress_type != zipfile.ZIP_STORED for each in archive.infolist()):
                    raise ValueError  # it could unpack to any size
                return _read(archive, family)
        except _UnfitError as error:
            raise ValueError(f"{path} {error}") from None
        except (
            zipfile.BadZipFile,
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            EOFError,
            OSError,
            RuntimeError,
            MemoryError,
        ):
            raise ValueError(f"{path} is damaged, or is not a model that jaxreg saved") from None


def _read(archive: zipfile.ZipFile, family: Family | None) -> Fit:
    index = json.loads(archive.read(INDEX))
    if index["format"] != FORMAT:
        raise ValueError
    if index["version"] > VERSION:
        raise _UnfitError(f"has format version {index['version']}, but this jaxreg reads up to {VERSION}; upgrade it")

    def array(name: str) -> Any:
        found = np.load(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)
        return found if found.ndim else found.item()

    summaries = {}
    for i, each in enumerate(index["summaries"]):
        known = None
        if f"summary{i}/inner.npy" in archive.namelist() or each["notes"] == []:
            columns = Columns._make(array(f"summary{i}/{name}") for name in Columns._fields)
            known = Uncertainty(columns, **{name: array(f"summary{i}/{name}") for name in MATRICES})
        facts: Any = {name: each[name] for name in SUMMARY_FACTS} | {name: float(each[name]) for name in FIGURES}
        facts |= {"sample": tuple(each["sample"]), "estimate": array(f"summary{i}/estimate"), "uncertainty": known}
        summaries[tuple(each["options"])] = Summary(family=index["family"], **facts)
    own = _own(index, family)
    facts = {name: index[name] for name in FACTS} | {name: array(name) for name in ARRAYS}
    classes = array("classes") if (own or FAMILIES[index["family"]]).targets != "real" else None
    origin = Origin.from_data(index["origin"])
    model = Fit(**facts, classes=classes, status=Status(index["status"]), own=own, origin=origin, summaries=summaries)
    encoding = origin.encoding
    if model.coef.shape[1:] != np.shape(model.intercept) or (
        encoding and encoding.variables and encoding.width != len(model.coef)
    ):
        raise ValueError
    return model


def _own(index: dict, family: Family | None) -> Family | None:
    if index["own"] is None:
        return None
    if family is None and index["own"]["needs_family"]:
        raise _UnfitError(f"has the family {quoted(index['family'])}, whose mean is code; pass it as family= to load")
    outputs = index["own"]["outputs"]
    return (
        replace(family, outputs=outputs)
        if family and family.outputs != outputs
        else family or Family(cast(Any, zero), name=index["family"], outputs=outputs)
    )
