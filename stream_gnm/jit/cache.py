"""Folders for compiled kernels, each named for the sources that its kernels were compiled from."""

import atexit
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from stream_gnm.core.errors import UserError
from stream_gnm.core.units import DAY_SECONDS
from stream_gnm.jit.sources import DIGEST_LENGTH, digest_of, sources_of

PREFIX = "gnm-"
# Going by age, and not by count, lets any number of installations share one cache.
KEPT_UNUSED_SECONDS = 30 * DAY_SECONDS


def folder_for(kernel: Callable[..., Any]) -> Path:
    return _folder_for_file(Path(kernel.__code__.co_filename))


@cache
def _folder_for_file(file: Path) -> Path:
    folder = _root() / (PREFIX + digest_of(sources_of(file)))
    with suppress(OSError):  # it may be another user's, and numba says so if that matters
        if folder.exists():
            os.utime(folder)
        else:
            _remove_unused(folder.parent)
    return folder


def _remove_unused(root: Path) -> None:
    """Other programs may keep their kernels in the same root, and are left alone."""
    for folder in root.glob(PREFIX + "[0-9a-f]" * DIGEST_LENGTH):
        if time.time() - folder.stat().st_mtime > KEPT_UNUSED_SECONDS:
            shutil.rmtree(folder, ignore_errors=True)


@cache
def _root() -> Path:
    return cache_root()


def cache_root() -> Path:
    """NUMBA_CACHE_DIR or the user's cache, or a private copy if numba cannot write there."""
    wanted = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("stream-gnm") / "kernels")
    try:
        wanted.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=wanted).close()
    except OSError:
        return _private_copy(wanted)
    return wanted


def _private_copy(original: Path) -> Path:
    try:
        folder = _private_folder()
    except OSError as error:
        raise UserError(
            f"compiled kernels need a writable folder; set NUMBA_CACHE_DIR to one ({error})"
        ) from None
    for path in original.rglob("*.nb?"):
        copy = folder / path.relative_to(original)
        with suppress(OSError):  # what cannot be copied is compiled again
            if not copy.exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copy)
    return folder


def _private_folder() -> Path:
    """The cache holds code, so a folder that another user could have filled is not used."""
    if hasattr(os, "getuid"):
        folder = Path(tempfile.gettempdir()) / f"stream-gnm-{os.getuid()}"
        with suppress(FileExistsError):
            folder.mkdir(mode=0o700)
        status = folder.lstat()
        if status.st_uid == os.getuid() and status.st_mode & 0o077 == 0:
            return folder
    name = tempfile.mkdtemp(prefix="stream-gnm-")
    atexit.register(shutil.rmtree, name, ignore_errors=True)
    return Path(name)
