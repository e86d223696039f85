"""A folder for compiled kernels. numba reads none that it cannot also write."""

import atexit
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from stream_gnm.core.errors import UserError


def cache_root() -> Path:
    """NUMBA_CACHE_DIR or the user's cache; if that is read-only, a private copy of it."""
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
