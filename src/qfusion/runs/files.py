"""Writing files so that a crash leaves the old contents or the new, never a mixture."""

import os
import tempfile
import uuid
from collections.abc import Hashable, Iterator
from pathlib import Path


def write_atomically(path: Path, contents: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def file_version(path: Path) -> Hashable:
    """A key for what is read from a file, which changes when the file is written again."""
    file = path.stat()
    return path.absolute(), file.st_ino, file.st_mtime_ns, file.st_size


def check_writable(folder: Path) -> None:
    """Make the folder, and raise OSError unless a file can be made in it."""
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()


def make_ignored_folder(folder: Path) -> None:
    """Make a folder that git passes over, whichever repository it lies in."""
    if not (folder / ".gitignore").exists():
        write_atomically(folder / ".gitignore", b"*\n")


def files_under(root: Path) -> Iterator[Path]:
    """All the files in a folder and below it, but for hidden ones and Python's caches."""
    for path in sorted(root.rglob("*")):
        is_litter = any(part.startswith((".", "__pycache__")) for part in path.relative_to(root).parts)
        if path.is_file() and not is_litter:
            yield path
