"""MNIST, from its four IDX files."""

import gzip
import math
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import UInt8

MIRROR = "https://ossci-datasets.s3.amazonaws.com/mnist/"
CHECKSUMS = {
    "train-images-idx3-ubyte.gz": "md5:f68b3c2dcbeaaa9fbdd348bbdeb94873",
    "train-labels-idx1-ubyte.gz": "md5:d53e105ee54ea40749a09fcbcd1e9432",
    "t10k-images-idx3-ubyte.gz": "md5:9fb629c4189551a2d022fa330f9573f3",
    "t10k-labels-idx1-ubyte.gz": "md5:ec29112dd5afa0611ce80d1b7f02629c",
}
GZIP_MAGIC = b"\x1f\x8b"
UNSIGNED_BYTES = b"\x00\x00\x08"
MAX_BYTES = 2**30  # of one file's contents; MNIST's largest has 47 MB


class Digits(NamedTuple):
    train_images: UInt8[np.ndarray, "train pixels"]
    train_labels: UInt8[np.ndarray, " train"]
    test_images: UInt8[np.ndarray, "test pixels"]
    test_labels: UInt8[np.ndarray, " test"]


def read_idx(path: Path, dimensions: int) -> UInt8[np.ndarray, "..."]:
    """An IDX file of unsigned bytes. Browsers unpack downloads and keep the name, so the bytes say if it is gzip."""
    with path.open("rb") as raw:
        stream = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == GZIP_MAGIC else raw
        try:
            header = stream.read(4 + 4 * dimensions)
            if not (UNSIGNED_BYTES + bytes([dimensions])).startswith(header[:4]):
                kind = "images" if dimensions == 3 else "labels"
                raise ValueError(f"{path} is not an IDX file of {kind}: it starts with {header[:4]!r}")
            if len(header) < 4 + 4 * dimensions:
                raise ValueError(f"{path} is truncated: it ends at byte {len(header)}, inside the header")
            shape = np.frombuffer(header, ">u4", offset=4).tolist()
            size = math.prod(shape)
            if not 0 < size <= MAX_BYTES:
                raise ValueError(f"{path} declares shape {tuple(shape)}, but must hold 1 to {MAX_BYTES:,} bytes")
            body = stream.read(size + 1)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"{path} is truncated or damaged ({error}); download it again") from None
    if len(body) != size:
        fault = f"is truncated: it has {len(body):,} of" if len(body) < size else "has more than"
        raise ValueError(f"{path} {fault} the {size:,} bytes that its header declares; download it again")
    return np.frombuffer(body, np.uint8).reshape(shape)


def read_folder(folder: Path) -> Digits:
    """The training and test sets, each image as one row."""
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder; name the folder that holds MNIST's four IDX files")
    digits = Digits(*_read_set(folder, "train"), *_read_set(folder, "t10k"))
    sizes = digits.train_images.shape[1], digits.test_images.shape[1]
    if sizes[0] != sizes[1]:
        raise ValueError(f"in {folder}, training images have {sizes[0]} pixels, but test images have {sizes[1]}")
    return digits


def _read_set(folder: Path, prefix: str) -> tuple[np.ndarray, np.ndarray]:
    image_file, label_file = _find(folder, f"{prefix}-images", 3), _find(folder, f"{prefix}-labels", 1)
    images, labels = read_idx(image_file, 3), read_idx(label_file, 1)
    if len(images) != len(labels):
        raise ValueError(f"{image_file} has {len(images):,} images, but {label_file} has {len(labels):,} labels")
    if labels.max() > 9:
        place = int(np.argmax(labels > 9))
        raise ValueError(f"{label_file} has label {labels[place]} at index {place}, but digits are 0 to 9")
    return images.reshape(len(images), -1), labels


def _find(folder: Path, stem: str, dimensions: int) -> Path:
    # Archivers unpack to the dotted name that is stored inside, and some into a folder named as the file.
    names = [f"{stem}{joint}idx{dimensions}-ubyte{ending}" for joint in "-." for ending in ("", ".gz")]
    for place in (folder, folder / names[0]):
        for name in names:
            if (place / name).is_file():
                return place / name
    raise ValueError(f"{folder} has no {names[0]} or {names[1]}")


def download(folder: Path | None = None, mirror: str = MIRROR, checksums: dict[str, str] = CHECKSUMS) -> Path:
    """Fetch whichever files are missing or damaged, by default into the user's cache, and return the folder."""
    import pooch

    store = pooch.create(folder or pooch.os_cache("jaxreg") / "mnist", mirror, registry=checksums)
    for name in checksums:
        try:
            store.fetch(name)
        except OSError as error:
            raise ValueError(
                f"could not download {mirror}{name} ({type(error).__name__}); fetch the files and use --mnist"
            ) from error
    return Path(store.abspath)
