import hashlib
import io
import socket
import subprocess
import sys
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from qfusion.data.download import data_folder, fetch, fetch_members
from qfusion.errors import DataUnavailableError

CONTENT = b"the publisher's bytes" * 1000
CHECKSUM = f"md5:{hashlib.md5(CONTENT).hexdigest()}"
with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
    for name in ("a", "inner/b", "unwanted"):
        archive.writestr(name, CONTENT)
ZIP = buffer.getvalue()
FILES = {"/other": CONTENT[::-1], "/zip": ZIP, "/slow-zip": ZIP, "/flipped": ZIP[:100] + b"?" + ZIP[101:]}


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        if self.path.startswith("/slow"):
            threading.Event().wait(1)
        if self.headers["User-Agent"].startswith("python-requests"):  # as Zenodo has done
            return self.send_error(403)
        if self.path == "/busy" and self.server.requests < 3:
            return self.send_error(503)
        self.send_response(404 if self.path == "/gone" else 200)
        content = FILES.get(self.path, CONTENT)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[:999] if self.path == "/half" else content)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Publisher) as server:
        server.requests, server.url = 0, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("QFUSION_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("QFUSION_OFFLINE", raising=False)
    monkeypatch.setattr(time, "sleep", lambda _: None)  # between retries
    return tmp_path / "data"


def test_downloads_once_with_a_progress_bar(server, folder, capsys):
    for _ in range(2):
        assert fetch("set/file.npz", url=f"{server.url}/file", checksum=CHECKSUM) == folder / "set/file.npz"
    assert (folder / "set/file.npz").read_bytes() == CONTENT
    assert server.requests == 1
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize("fault", ["half", "other", "gone"])
def test_a_bad_download_leaves_nothing_and_the_next_one_works(server, folder, fault):
    with pytest.raises(OSError) as error:
        fetch("file.npz", url=f"{server.url}/{fault}", checksum=CHECKSUM)
    assert f"Download {server.url}/{fault} and save it as {folder / 'file.npz'}" in str(error.value)
    assert list(folder.iterdir()) == []
    assert fetch("file.npz", url=f"{server.url}/file", checksum=CHECKSUM).read_bytes() == CONTENT


@pytest.mark.parametrize("fault", ["half", "flipped", "gone"])
def test_an_archive_is_unpacked_whole_or_not_at_all(server, folder, fault):
    with pytest.raises(OSError, match="and unpack it into"):
        fetch_members("set", ["b", "a"], url=f"{server.url}/{fault}")
    assert list((folder / "set").iterdir()) == []
    before = server.requests
    for _ in range(2):
        paths = fetch_members("set", ["a", "b"], url=f"{server.url}/zip")
    assert sorted((folder / "set").iterdir()) == paths and server.requests == before + 1
    assert [path.read_bytes() for path in paths] == [CONTENT] * 2


def test_a_busy_server_is_asked_again(server):
    assert fetch("file.npz", url=f"{server.url}/busy", checksum=CHECKSUM).read_bytes() == CONTENT
    assert server.requests == 3


def test_parallel_jobs_download_each_file_once(server, folder):
    program = (
        "from qfusion.data.download import fetch, fetch_members; print(flush=True); input();"
        f"fetch('file.npz', url='{server.url}/slow', checksum='{CHECKSUM}');"
        f"fetch_members('set', ['a', 'b'], url='{server.url}/slow-zip')"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    jobs = [subprocess.Popen([sys.executable, "-c", program], **pipes) for _ in range(3)]
    for job in jobs:
        job.stdout.readline()
    for job in jobs:  # All three start together.
        job.stdin.write(b"\n")
    assert [job.wait() for job in jobs] == [0, 0, 0]
    assert server.requests == 2
    assert (folder / "file.npz").read_bytes() == (folder / "set/b").read_bytes() == CONTENT


def test_offline_nothing_is_asked_for(server, folder, monkeypatch):
    monkeypatch.setenv("QFUSION_OFFLINE", "1")
    with pytest.raises(DataUnavailableError, match="not in the data folder"):
        fetch("file.npz", url=f"{server.url}/file", checksum=CHECKSUM)
    assert server.requests == 0 and not folder.exists()


def test_without_a_connection_the_error_gives_address_and_path(folder):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unanswered.getsockname()[1]}/file"
        with pytest.raises(OSError) as error:
            fetch("file.npz", url=url, checksum=CHECKSUM)
    assert f"Download {url} and save it as {folder / 'file.npz'}" in str(error.value)


def test_a_damaged_file_is_named_and_left_alone(server, folder):
    folder.mkdir()
    (folder / "file.npz").write_bytes(b"someone's work")
    with pytest.raises(OSError, match="damaged") as error:
        fetch("file.npz", url=f"{server.url}/file", checksum=CHECKSUM)
    assert server.url in str(error.value) and str(folder / "file.npz") in str(error.value)
    assert (folder / "file.npz").read_bytes() == b"someone's work"


def test_a_folder_that_cannot_be_written_gives_address_and_path(server, folder):
    # Root ignores permission bits, so a file stands where the folder would be made.
    folder.write_text("")
    with pytest.raises(OSError, match="and save it as"):
        fetch("set/file.npz", url=f"{server.url}/file", checksum=CHECKSUM)


def test_the_default_folder_is_the_users_cache(monkeypatch):
    monkeypatch.delenv("QFUSION_DATA")
    assert "cache" in str(data_folder()).lower() and "qfusion" in data_folder().parts
