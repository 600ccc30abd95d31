"""Which endpoint and credentials a store is reached with."""

import os

from corpusdock.base.errors import NotFound
from corpusdock.stores.base import Connection

HUB_ENDPOINT = "https://huggingface.co"


def connection_for(scheme: str, name: str | None = None) -> Connection:
    """Fix what the environment says now, so that a job resumed from another shell reaches the same service."""
    if name is not None:
        raise NotFound(f"There is no connection named {name!r}.")
    env = os.environ
    if scheme == "s3":
        return Connection(
            endpoint=env.get("AWS_ENDPOINT_URL_S3") or env.get("AWS_ENDPOINT_URL") or None,
            profile=None if "AWS_ACCESS_KEY_ID" in env else env.get("AWS_PROFILE") or None,
            region=env.get("AWS_REGION") or env.get("AWS_DEFAULT_REGION") or None,
        )
    if scheme == "hf":
        return Connection(endpoint=(env.get("HF_ENDPOINT") or HUB_ENDPOINT).rstrip("/"))
    return Connection()
