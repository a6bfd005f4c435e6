"""Find a publisher's file in the data folder, or download it there."""

import os
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path

import pooch
from filelock import FileLock

from qfusion.errors import DataUnavailableError

_RETRIES = 2


def data_folder() -> Path:
    """`QFUSION_DATA`, or the user's cache folder."""
    return Path(os.environ.get("QFUSION_DATA") or pooch.os_cache("qfusion")).expanduser()


def fetch(name: str, *, url: str, checksum: str | None) -> Path:
    """The path of `name` in the data folder, checked against a checksum such as `md5:…`, if there is one."""
    algorithm, _, digest = (checksum or "").partition(":")
    path = data_folder() / name
    remedy = f"Download {url} and save it as {path}"
    if not path.exists():
        with _turn_to_download(path, remedy):
            if not path.exists():  # Another job may have fetched it while this one waited.
                _download(url, path, checksum)
    # pooch would overwrite it, but the file may be the user's own work under the same name.
    elif checksum and pooch.file_hash(str(path), alg=algorithm) != digest:
        raise DataUnavailableError(
            f"{path.name} is damaged, or is not the publisher's file ({checksum}). {remedy}"
        )
    return path


def fetch_members(folder: str, names: Sequence[str], *, url: str) -> list[Path]:
    """The paths of some files of a publisher's zip archive, whose own checksums guard the download."""
    target = data_folder() / folder
    paths = [target / name for name in names]
    if not all(path.exists() for path in paths):
        with _turn_to_download(paths[0], f"Download {url} and unpack it into {target}"):
            if absent := [path.name for path in paths if not path.exists()]:
                _download_members(url, target, absent)
    return paths


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file in whatever error its parser raises."""
    try:
        yield
    except Exception as error:
        raise OSError(f"{path} is damaged, or is not the publisher's file ({error}). Replace it.") from error


@contextmanager
def _turn_to_download(path: Path, remedy: str) -> Iterator[None]:
    """Wait until no other job is fetching `path`, and give any failure its remedy."""
    if os.environ.get("QFUSION_OFFLINE"):
        raise DataUnavailableError(f"{path.name} is not in the data folder. {remedy}")
    lock = path.with_name(f".{path.name}.lock")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(lock):
            yield
    except (OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise DataUnavailableError(f"Could not fetch {path.name} ({error}). {remedy}") from error
    finally:
        with suppress(OSError):  # Windows refuses while another job waits on it.
            lock.unlink()


def _download(url: str, path: Path, checksum: str | None) -> None:
    source = pooch.create(
        path.parent,
        base_url="",
        registry={path.name: checksum},
        urls={path.name: url},
        retry_if_failed=_RETRIES,
    )
    # Zenodo has refused the default User-Agent of the requests library.
    headers = {"User-Agent": f"qfusion/{version('qfusion')}"}
    source.fetch(path.name, downloader=pooch.HTTPDownloader(progressbar=True, headers=headers))


def _download_members(url: str, target: Path, names: Sequence[str]) -> None:
    with tempfile.TemporaryDirectory(dir=target) as scratch:
        download = Path(scratch, "download.zip")
        _download(url, download, checksum=None)
        with zipfile.ZipFile(download) as archive:
            members = {Path(member).name: member for member in archive.namelist()}
            unpacked = [Path(archive.extract(members[name], scratch)) for name in names]
        for path in unpacked:
            path.replace(target / path.name)
