import threading
import traceback
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pooch
import pytest

from routing_monitor.base.digests import bytes_digest
from routing_monitor.base.errors import InputError, ResourceError
from routing_monitor.data import locate
from routing_monitor.schema.data import DataFile

CONTENT = b"text,label\n"
DIGEST = bytes_digest(CONTENT)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data" / "deep").mkdir(parents=True)
    (tmp_path / "data" / "deep" / "any name").write_bytes(CONTENT)
    (tmp_path / "data" / "other.csv").write_bytes(b"other")
    return tmp_path


@pytest.fixture
def url(folder, monkeypatch):
    monkeypatch.setattr(pooch, "os_cache", lambda name: folder / "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder / "data")) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://me:secret@127.0.0.1:{server.server_port}/{{}}?token=secret".format
        server.shutdown()


@pytest.mark.parametrize("path", ["data/deep/any name", r"data\deep\any name"])
def test_a_path_is_relative_to_the_study_file(folder, path):
    assert locate(DataFile(sha256=DIGEST, path=path), folder, None) == folder / "data" / "deep" / "any name"


@pytest.mark.parametrize("path", [None, "gone.csv", "data/other.csv"])
def test_a_data_folder_is_searched_by_digest(folder, path):
    assert locate(DataFile(sha256=DIGEST, path=path), folder, folder / "data").name == "any name"


@pytest.mark.parametrize(
    ("place", "message"),
    [
        ({"path": "data/other.csv"}, f"has the digest {bytes_digest(b'other')}"),
        ({"path": "data"}, "not a readable file"),
        ({}, "pass --data-dir"),
        ({"url": "data/other.csv"}, "not an http or https URL"),
    ],
)
def test_a_missing_or_changed_file_is_refused(folder, place, message):
    with pytest.raises(InputError, match=message):
        locate(DataFile(sha256=DIGEST, **place), folder, None)


def test_a_download_is_kept(folder, url, caplog):
    file = DataFile(sha256=DIGEST, url=url("deep/any%20name"))
    assert locate(file, folder, None).read_bytes() == CONTENT
    (folder / "data" / "deep" / "any name").unlink()
    assert locate(file, folder, None) == folder / "cache" / DIGEST
    assert "secret" not in caplog.text


@pytest.mark.parametrize(
    ("name", "error", "message"),
    [
        ("gone.csv", ResourceError, "HTTP 404"),
        ("other.csv", InputError, "did not give a file with the digest"),
    ],
)
def test_a_failed_download_keeps_nothing_and_shows_no_secret(folder, url, name, error, message):
    with pytest.raises(error, match=message) as caught:
        locate(DataFile(sha256=DIGEST, url=url(name)), folder, None)
    assert "secret" not in "".join(traceback.format_exception(caught.value, limit=0))
    assert not list((folder / "cache").iterdir())
