"""Time stamps against a real authority: `openssl ts` with a throwaway root, on loopback."""

import json
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import rfc8785

pytestmark = pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")

SETTINGS = """
[tsa]
default_tsa = authority
[authority]
serial = serial
signer_cert = tsa.pem
signer_key = tsa.key
signer_digest = sha256
default_policy = 1.2.3.4
digests = sha256
ess_cert_id_alg = sha256
[signer]
extendedKeyUsage = critical,timeStamping
keyUsage = critical,digitalSignature
"""


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    folder = tmp_path_factory.mktemp("authority")
    (folder / "tsa.cnf").write_text(SETTINGS, encoding="utf-8")

    def openssl(command):
        subprocess.run(["openssl", *command.split()], cwd=folder, capture_output=True, check=True)

    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    for root in ("root", "other"):
        openssl(f"req -x509 {key} -keyout {root}.key -out {root}.pem -subj /CN={root}")
    openssl(f"req {key} -keyout tsa.key -out tsa.csr -subj /CN=tsa")
    openssl(
        "x509 -req -in tsa.csr -CA root.pem -CAkey root.key -out tsa.pem -extfile tsa.cnf -extensions signer"
    )

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            (folder / "query").write_bytes(self.rfile.read(int(self.headers["Content-Length"])))
            openssl("ts -reply -config tsa.cnf -queryfile query -out reply")
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"<html>" if self.path == "/broken" else (folder / "reply").read_bytes())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", folder
        server.shutdown()


def test_a_stamp_is_believed_only_under_the_reviewers_root(world, study, authority):
    url, folder = authority
    assert study("verify", "--tsa-root", folder / "root.pem")[0] == 1
    assert study("register", "--timestamp", url)[0] == 0
    world.run()
    code, output = study("verify", "--tsa-root", folder / "root.pem")
    assert (code, "The first plan existed by 20" in output) == (0, True)
    code, output = study("verify", "--tsa-root", folder / "other.pem")
    assert (code, "FAILED   time stamp" in output) == (1, True)
    code, output = study("verify")
    assert (code, "existed by" in output) == (0, False)


def test_a_stamp_cannot_be_moved_to_another_plan(world, study, authority):
    url, folder = authority
    shutil.rmtree(world.folder)
    study("register", "--timestamp", url)
    world.edit("at_least: 0.7", "at_least: 0.6")
    amended = study("amend", "--reason", "later")[1].split()[0]
    path = world.root / "study.registration.json"
    registration = json.loads(path.read_bytes())
    registration["timestamps"] = {amended: registration["timestamps"].popitem()[1]}
    path.write_bytes(rfc8785.dumps(registration))
    code, output = study("verify", "--tsa-root", folder / "root.pem")
    assert (code, "not for the registration" in output) == (1, True)


def test_an_authority_that_answers_nonsense_changes_nothing(world, study, authority):
    before = (world.root / "study.registration.json").read_bytes()
    assert study("register", "--timestamp", f"{authority[0]}/broken")[0] == 3
    assert (world.root / "study.registration.json").read_bytes() == before
