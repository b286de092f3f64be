"""Downloads from a server that the tests run on the loopback interface."""

import hashlib
import io
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from oarlock.utils import download
from oarlock.utils.download import get_path_from_url, get_weights_path_from_url


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, body, missing = self.server.replies.pop(0)
        self.send_response(status)
        self.send_header("Content-Length", str(len(body) + missing))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def serve(monkeypatch):
    """Queues a reply and returns an address. Each reply must be asked for, exactly once."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "_PAUSE_SECONDS", 0)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.replies = []
        thread = threading.Thread(target=server.serve_forever, args=[0.005])
        thread.start()

        def serve(body, name="weights.bin", status=200, missing=0):
            server.replies.append((status, body, missing))
            return f"http://127.0.0.1:{server.server_port}/files/{name}"

        yield serve
        server.shutdown()
        thread.join()
    assert not server.replies


def md5(data):
    return hashlib.md5(data).hexdigest()


def files_in(folder):
    return {p.relative_to(folder).as_posix() for p in folder.rglob("*") if not p.is_dir()}


def tar_of(*names, kind=tarfile.REGTYPE):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for name in names:
            entry = tarfile.TarInfo(name)
            entry.type, entry.size = kind, len(name) if kind == tarfile.REGTYPE else 0
            tar.addfile(entry, io.BytesIO(name.encode()))
    return buffer.getvalue()


def zip_of(*names):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zipped:
        for name in names:
            zipped.writestr(name, name)
    return buffer.getvalue()


def test_weights_are_fetched_once(serve, tmp_path, monkeypatch):
    monkeypatch.setattr(download, "WEIGHTS_HOME", str(tmp_path / "new"))
    url = serve(b"numbers")
    path = get_weights_path_from_url(url, md5(b"numbers"))
    assert path == get_weights_path_from_url(url) == str(tmp_path / "new" / "weights.bin")
    assert Path(path).read_bytes() == b"numbers"


def test_a_damaged_or_unwanted_copy_is_replaced(serve, tmp_path):
    (path := tmp_path / "weights.bin").write_bytes(b"damaged")
    get_path_from_url(serve(b"first"), tmp_path, md5(b"first"))
    assert path.read_bytes() == b"first"
    get_path_from_url(serve(b"second"), tmp_path, check_exist=False)
    assert path.read_bytes() == b"second"


def test_passing_faults_are_retried(serve, tmp_path):
    serve(b"", status=503)
    serve(b"num", missing=4)
    assert Path(get_path_from_url(serve(b"numbers"), tmp_path)).read_bytes() == b"numbers"


@pytest.mark.parametrize(
    ("reply", "attempts", "message"),
    [({}, 3, "MD5 sum"), ({"missing": 5}, 3, "5 bytes early"), ({"status": 404}, 1, "404")],
)
def test_a_failure_keeps_the_old_file_and_leaves_no_other(
    serve, tmp_path, reply, attempts, message
):
    (path := tmp_path / "weights.bin").write_bytes(b"old")
    for _ in range(attempts):
        url = serve(b"wrong", **reply)
    with pytest.raises(RuntimeError, match=message):
        get_path_from_url(url, tmp_path, md5(b"right"))
    assert (files_in(tmp_path), path.read_bytes()) == ({"weights.bin"}, b"old")


@pytest.mark.parametrize("url", ["weights.bin", None, "http://127.0.0.1/", "http://127.0.0.1/.."])
def test_bad_addresses(url, tmp_path):
    with pytest.raises(ValueError, match="download: needs an"):
        get_path_from_url(url, tmp_path)


@pytest.mark.parametrize("pack", [tar_of, zip_of])
@pytest.mark.parametrize(
    ("names", "result", "folder"),
    [(["one.txt"], "one.txt", ""), (["m/a", "m/b/c"], "m", ""), (["a", "b/c"], "data", "data/")],
)
def test_archives_unpack_where_paddle_puts_them(serve, tmp_path, pack, names, result, folder):
    assert get_path_from_url(serve(pack(*names), "data.pack"), tmp_path) == str(tmp_path / result)
    assert files_in(tmp_path) == {"data.pack", *(folder + name for name in names)}
    assert (tmp_path / (folder + names[-1])).read_text() == names[-1]


def test_unpacking_keeps_other_files_and_is_optional(serve, tmp_path, write):
    write("m/notes")
    url = serve(tar_of("m/a"), "m.tgz")
    assert get_path_from_url(url, tmp_path, decompress=False) == str(tmp_path / "m.tgz")
    get_path_from_url(url, tmp_path)
    assert files_in(tmp_path / "m") == {"a", "notes"}


@pytest.mark.parametrize(
    ("archive", "message"),
    [
        (tar_of("a", "../../outside"), "stay inside"),
        (zip_of("a", "b/../../../outside"), "stay inside"),
        (zip_of("a", "C:\\outside"), "stay inside"),
        (tar_of("link", kind=tarfile.SYMTYPE), "only files and folders"),
        (zip_of("a", "contents").replace(b"contentscontents", b"contentsCONTENTS"), "undamaged"),
        (zip_of("data.pack"), "another name"),
    ],
    ids=["tar parent", "zip parent", "drive", "link", "checksum", "itself"],
)
def test_a_bad_archive_unpacks_nothing(serve, tmp_path, archive, message):
    with pytest.raises(ValueError, match=message):
        get_path_from_url(serve(archive, "data.pack"), tmp_path / "cache")
    assert files_in(tmp_path) == {"cache/data.pack"}


def test_one_endpoint_for_each_host():
    assert download._get_unique_endpoints(["b:2", "a:2", "a:1"]) == {"a:1", "b:2"}
