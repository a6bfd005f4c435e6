"""Find a publisher's file in the data folder, or download it there."""

import os
from pathlib import Path

import pooch


def data_folder() -> Path:
    """`QFUSION_DATA`, or the user's cache folder."""
    return Path(os.environ.get("QFUSION_DATA") or pooch.os_cache("qfusion")).expanduser()


def fetch(name: str, *, url: str, md5: str) -> Path:
    """The path of `name` in the data folder, checked against the publisher's checksum."""
    path = data_folder() / name
    remedy = f"Download {url} and save it as {path}"
    if path.exists():
        # pooch would overwrite it, but the file may be the user's own work under the same name.
        if pooch.file_hash(str(path), alg="md5") != md5:
            raise OSError(f"{path.name} is damaged, or is not the publisher's file (MD5 {md5}). {remedy}")
        return path
    if os.environ.get("QFUSION_OFFLINE"):
        raise FileNotFoundError(f"{path.name} is not in the data folder. {remedy}")
    try:
        pooch.retrieve(url, f"md5:{md5}", fname=path.name, path=path.parent, progressbar=True)
    except (OSError, ValueError) as error:
        raise OSError(f"Could not fetch {path.name} ({error}). {remedy}") from error
    return path
