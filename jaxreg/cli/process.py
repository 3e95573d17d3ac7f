"""Settings that shorten a command's start. They belong to a whole process, so the library never makes them."""

import gc
import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any, NoReturn

TURN = 2e-4  # seconds that the reader may wait for the interpreter while modules load
COLLECT_AFTER = 10**6  # new objects; imports make many that are never garbage


class _Unwanted:
    """Arrow and NumPy import these if they can, which takes longer than a small fit, and use them for nothing."""

    @staticmethod
    def find_spec(fullname: str, path: Any = None, target: Any = None) -> None:
        if fullname in ("pandas", "pytest"):
            raise ModuleNotFoundError(name=fullname)


def prepare() -> None:
    gc.set_threshold(COLLECT_AFTER)
    sys.setswitchinterval(TURN)
    sys.meta_path.insert(0, _Unwanted())
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ and (folder := _private_folder()):
        os.environ["JAX_COMPILATION_CACHE_DIR"] = folder
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


@contextmanager
def importing(*modules: str) -> Iterator[None]:
    """Load these in another thread meanwhile."""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: list(map(import_module, modules)))
        yield


def leave(status: int) -> NoReturn:
    """Without taking JAX apart first. Every file that a command writes is closed by now."""
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    except OSError:
        status = status or 1
    os._exit(status)


def _private_folder() -> str | None:
    """Whoever can write to the cache of compiled kernels can run code here, so it is the user's alone or not used."""
    import platformdirs  # here, since `jaxreg bench` also runs from a bare checkout

    with suppress(OSError):
        folder = platformdirs.user_cache_path("jaxreg", appauthor=False) / "kernels"
        folder.mkdir(0o700, parents=True, exist_ok=True)
        facts = folder.lstat()
        if not hasattr(os, "getuid") or (facts.st_uid == os.getuid() and not facts.st_mode & 0o077):
            return str(folder)
    return None
