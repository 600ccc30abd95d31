import io
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from corpusdock.stores import locate
from corpusdock.stores.s3_shortcut import signed


@pytest.mark.parametrize("token", [None, "session/token+="])
def test_our_signature_is_botocores(token):
    url = "https://bucket.s3.eu-west-1.amazonaws.com/a%20b//%C3%A9~?partNumber=2&uploadId=x%2By"
    credentials = Credentials("key", "secret", token)
    headers = signed("PUT", url, {"if-none-match": "*"}, credentials, "eu-west-1")
    ours = headers.pop("Authorization")
    request = AWSRequest("PUT", url, headers)
    request.context["timestamp"] = headers["x-amz-date"]
    signer = S3SigV4Auth(credentials, "s3", "eu-west-1")
    text = signer.string_to_sign(request, signer.canonical_request(request))
    assert ours.endswith(f"Signature={signer.signature(text, request)}")


class Recorder(BaseHTTPRequestHandler):
    """Notes each request, and redirects any that is signed for another region than its own."""

    def log_message(self, *_):
        pass

    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        right = f"/{self.server.region}/s3/" in self.headers["Authorization"]
        self.server.seen += [self] * right
        body = b"" if right else b"<Error><Code>PermanentRedirect</Code></Error>"
        self.send_response(200 if right else 301)
        self.send_header("x-amz-bucket-region", self.server.region)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_PUT = answer


@pytest.mark.parametrize("style", ["path", "virtual"])
def test_the_shortcut_asks_what_botocore_would(style, monkeypatch, tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Recorder)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    (tmp_path / "config").write_text(f"[default]\ns3 =\n  addressing_style = {style}\n")
    # The recorder is the proxy too, so a bucket's host name needs no look-up.
    for name, value in {
        "AWS_CONFIG_FILE": str(tmp_path / "config"),
        "AWS_ENDPOINT_URL": f"http://localhost:{server.server_port}",
        "AWS_SESSION_TOKEN": "session/token+=",
        "http_proxy": f"http://127.0.0.1:{server.server_port}",
        "no_proxy": "none",
        "NO_PROXY": "none",
    }.items():
        monkeypatch.setenv(name, value)
    store, key = locate("s3://bucket", "requester-pays").store, "a b//é+%&~"
    for server.region in ("eu-west-1", "ap-south-1"):
        server.seen = []
        for _ in range(2):
            store.attempt("upload_part", key, Key=key, UploadId="x+y/z", PartNumber=2, Body=io.BytesIO(b"data"))
        theirs, ours = server.seen
        assert "Botocore" in theirs.headers["User-Agent"]
        assert "Botocore" not in ours.headers.get("User-Agent", "")
        assert ours.path.startswith("http://bucket.localhost") == (style == "virtual")
        assert sorted(re.split("[?&]", ours.path)) == sorted(re.split("[?&]", theirs.path))
        for name in ("Host", "x-amz-security-token", "x-amz-request-payer", "Content-Length"):
            assert ours.headers[name] == theirs.headers[name] is not None
    server.shutdown()
    server.server_close()
