import gzip
import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from jaxreg.ufldl import mnist

IMAGES, LABELS = np.arange(48, dtype=np.uint8).reshape(3, 4, 4), np.array([0, 1, 9], np.uint8)


def idx(array):
    return bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()


def write(folder, rename=str, pack=gzip.compress):
    folder.mkdir(exist_ok=True)
    for name in mnist.CHECKSUMS:
        (folder / rename(name)).write_bytes(pack(idx(IMAGES if "images" in name else LABELS)))
    return folder


@pytest.mark.parametrize("pack", [gzip.compress, bytes])
@pytest.mark.parametrize("rename", [str, lambda name: name[:-3], lambda name: name[:-3].replace("-idx", ".idx")])
def test_files_as_browsers_and_archivers_leave_them(tmp_path, rename, pack):
    digits = mnist.read_folder(write(tmp_path, rename, pack))
    np.testing.assert_array_equal(digits.test_images, IMAGES.reshape(3, 16))
    np.testing.assert_array_equal(digits.train_labels, LABELS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "truncated"),
        (idx(IMAGES)[:-1], "it has 47 of the 48 bytes"),
        (idx(IMAGES) + b"\n", "has more than"),
        (gzip.compress(idx(IMAGES))[:-9], "truncated or damaged"),
        (b"<html>Not found</html>", "not an IDX file of images"),
        (idx(LABELS), "not an IDX file of images"),
        (idx(IMAGES)[:4] + b"\xff" * 12, "declares shape"),
        (idx(IMAGES[:2]), "has 2 images"),
    ],
    ids=range(8),
)
def test_a_damaged_file_is_named(tmp_path, content, message):
    (write(tmp_path) / "train-images-idx3-ubyte.gz").write_bytes(content)
    with pytest.raises(ValueError, match=f"train-images.*{message}"):
        mnist.read_folder(tmp_path)


def test_download_checks_its_sums(tmp_path, monkeypatch):
    pytest.importorskip("pooch")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    source = write(tmp_path / "source")
    sums = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in source.iterdir()}
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=source)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        mirror = f"http://127.0.0.1:{server.server_port}/"
        try:
            digits = mnist.read_folder(mnist.download(tmp_path / "good", mirror, sums))
            with pytest.raises(ValueError, match="does not match"):
                mnist.download(tmp_path / "bad", mirror)
            with pytest.raises(ValueError, match="could not download"):
                mnist.download(tmp_path / "absent", mirror + "elsewhere/")
        finally:
            server.shutdown()
    np.testing.assert_array_equal(digits.train_labels, LABELS)
    assert not list((tmp_path / "bad").iterdir())
