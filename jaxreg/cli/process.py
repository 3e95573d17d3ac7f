"""Settings that shorten a command's start. They belong to a whole process, so the library never makes them."""

import os
import sys
from contextlib import suppress
from typing import Any

import platformdirs


class _NoPandas:
    """Arrow would import it, which takes longer than a small fit, only to ask whether a list is one of its series."""

    @staticmethod
    def find_spec(fullname: str, path: Any = None, target: Any = None) -> None:
        if fullname == "pandas":
            raise ModuleNotFoundError(name=fullname)


def prepare() -> None:
    sys.meta_path.insert(0, _NoPandas())
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ and (folder := _private_folder()):
        os.environ["JAX_COMPILATION_CACHE_DIR"] = folder
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


def _private_folder() -> str | None:
    """Whoever can write to the cache of compiled kernels can run code here, so it is the user's alone or not used."""
    with suppress(OSError):
        folder = platformdirs.user_cache_path("jaxreg", appauthor=False) / "kernels"
        folder.mkdir(0o700, parents=True, exist_ok=True)
        facts = folder.lstat()
        if not hasattr(os, "getuid") or (facts.st_uid == os.getuid() and not facts.st_mode & 0o077):
            return str(folder)
    return None
