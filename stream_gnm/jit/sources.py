"""The source files that a kernel's machine code depends on.

numba notices an edit to a kernel's own file only. Helpers, constants and dtypes are compiled in
too, and they can come from any file that the kernel's file imports, however indirectly.
"""

import hashlib
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
DIGEST_LENGTH = 16

# Parsing each file in full would add a tenth to the time that a start takes.
_IMPORT = re.compile(
    rb"^[ \t]*(?:from|import) stream_gnm\b([\w.]*)(?: import (\([^)]*\)|.*))?", re.MULTILINE
)


def sources_of(file: Path) -> set[Path]:
    """A file of the package, and all that it imports from the package, directly or not.

    A file from elsewhere may reach the package by any route, so it gets all of the package.
    """
    if not file.is_relative_to(PACKAGE):
        return set(PACKAGE.rglob("*.py"))
    found, unread = {file}, [file]
    while unread:
        new = _imported_by(unread.pop()) - found
        found |= new
        unread += new
    return found


def digest_of(files: set[Path]) -> str:
    """Covers the files' places as well, so that each installation has its own."""
    contents = (bytes(file) + _read(file) for file in sorted(files, key=str))
    return hashlib.sha256(b"".join(contents)).hexdigest()[:DIGEST_LENGTH]


@cache
def _read(file: Path) -> bytes:
    return file.read_bytes()


@cache
def _imported_by(file: Path) -> set[Path]:
    files: set[Path] = set()
    for module, names in _IMPORT.findall(_read(file)):
        place = PACKAGE.joinpath(*module.decode().split("."))
        files.update(_files_at(place))
        if place.is_dir():  # then a name may be a module
            for name in re.findall(r"\w+", names.decode()):
                files.update(_files_at(place / name))
    return files


def _files_at(place: Path) -> Iterator[Path]:
    return filter(Path.is_file, (place.with_suffix(".py"), place / "__init__.py"))
