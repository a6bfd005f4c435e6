"""Find a publisher's file in the data folder, or download it there."""

import os
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pooch


def data_folder() -> Path:
    """`QFUSION_DATA`, or the user's cache folder."""
    return Path(os.environ.get("QFUSION_DATA") or pooch.os_cache("qfusion")).expanduser()


def fetch(name: str, *, url: str, md5: str | None) -> Path:
    """The path of `name` in the data folder, checked against the publisher's checksum if there is one."""
    path = data_folder() / name
    remedy = f"Download {url} and save it as {path}"
    if not path.exists():
        with _downloading(path.name, remedy):
            pooch.retrieve(url, md5 and f"md5:{md5}", fname=path.name, path=path.parent, progressbar=True)
    # pooch would overwrite it, but the file may be the user's own work under the same name.
    elif md5 and pooch.file_hash(str(path), alg="md5") != md5:
        raise OSError(f"{path.name} is damaged, or is not the publisher's file (MD5 {md5}). {remedy}")
    return path


def fetch_members(folder: str, names: Sequence[str], *, url: str) -> list[Path]:
    """The paths of some files of a publisher's zip archive, whose own checksums guard the download."""
    target = data_folder() / folder
    if absent := [name for name in names if not (target / name).exists()]:
        with _downloading(absent[0], f"Download {url} and unpack it into {target}"):
            target.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=target) as scratch:
                with zipfile.ZipFile(pooch.retrieve(url, None, path=scratch, progressbar=True)) as archive:
                    members = {Path(member).name: member for member in archive.namelist()}
                    unpacked = [Path(archive.extract(members[name], scratch)) for name in absent]
                for path in unpacked:
                    path.replace(target / path.name)
    return [target / name for name in names]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file in whatever error its parser raises."""
    try:
        yield
    except Exception as error:
        raise OSError(f"{path} is damaged, or is not the publisher's file ({error}). Replace it.") from error


@contextmanager
def _downloading(name: str, remedy: str) -> Iterator[None]:
    if os.environ.get("QFUSION_OFFLINE"):
        raise FileNotFoundError(f"{name} is not in the data folder. {remedy}")
    try:
        yield
    except (OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise OSError(f"Could not fetch {name} ({error}). {remedy}") from error
