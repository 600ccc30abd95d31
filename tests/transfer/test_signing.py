import pytest
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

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
