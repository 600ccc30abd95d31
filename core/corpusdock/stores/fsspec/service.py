"""Google Cloud Storage, Azure Blob Storage, SFTP and the web, as services."""

import os
import re
from importlib.util import find_spec
from typing import ClassVar
from urllib.parse import urlsplit

from corpusdock.base.errors import Unsupported
from corpusdock.base.extras import extra_advice
from corpusdock.stores.base import Connection, StoreSpec
from corpusdock.stores.connections import checked_endpoint, fingerprint
from corpusdock.stores.fsspec import web_addresses
from corpusdock.stores.registry import connect
from corpusdock.stores.service import Address, Service

_HERE = "corpusdock.stores.fsspec"
_SFTP_HOST = re.compile(r"(?:\w[\w.+-]*@)?(?:\w[\w.-]*|\[[0-9a-fA-F:]+\])(?::[0-9]{1,5})?")
_EXTRAS = {"gcsfs": "gcs", "adlfs": "azure", "paramiko": "sftp"}
AZURE_STRING = "AZURE_STORAGE_CONNECTION_STRING"
AZURE_KEYS = ("AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_KEY")
_AZURE_CREDENTIALS = (AZURE_STRING, *AZURE_KEYS, "AZURE_STORAGE_SAS_TOKEN", "AZURE_CLIENT_ID")


def require(package: str, scheme: str) -> None:
    if find_spec(package) is None:
        advice = extra_advice(_EXTRAS[package])
        raise Unsupported(f"{scheme}:// addresses need {package}, which is not installed. {advice}")


class _BucketService(Service):
    index: ClassVar[str]

    def parse(self, url: str) -> Address | None:
        bucket, _, path = url.partition("://")[2].partition("/")
        if not bucket and not path.strip("/"):
            return Address(self.index, "", "")
        return Address(self.schemes[0], bucket, path.strip("/")) if re.fullmatch(r"[\w$][\w.-]*", bucket) else None

    def check(self, connection: Connection) -> str:
        if connection.anonymous:
            return super().check(connection)
        next(connect(StoreSpec(self.index, connection=connection)).pages(""), None)
        return "The server accepts the connection."


class GcsService(_BucketService):
    name = "gcs"
    title = "Google Cloud Storage"
    example = "gs://bucket/prefix"
    schemes = ("gs", "gcs")
    stores: ClassVar = {"gs": f"{_HERE}.gcs:GcsStore", "gs-index": f"{_HERE}.store:BucketList"}
    index = "gs-index"
    fields: ClassVar = {"endpoint": "Endpoint", "anonymous": "Anonymous"}
    default_endpoint = "https://storage.googleapis.com"
    default_label = "Google"
    login_advice = "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS"
    endpoint_variable = "STORAGE_EMULATOR_HOST"

    def usual_connection(self) -> Connection:
        host = os.environ.get(self.endpoint_variable, "")
        endpoint = checked_endpoint(host if "://" in host or not host else f"http://{host}")
        return Connection(endpoint=endpoint or self.default_endpoint)

    def credentials_found(self) -> list[str]:
        login = os.path.expanduser("~/.config/gcloud/application_default_credentials.json")
        found = [name for name in ("GOOGLE_APPLICATION_CREDENTIALS",) if os.environ.get(name)]
        return found + [f"the login in {login}"] * os.path.isfile(login)


class AzureService(_BucketService):
    name = "azure"
    title = "Azure Blob Storage"
    example = "az://container/prefix"
    schemes = ("az", "abfs")
    stores: ClassVar = {"az": f"{_HERE}.azure:AzureStore", "az-index": f"{_HERE}.store:BucketList"}
    index = "az-index"
    fields: ClassVar = {"endpoint": "Endpoint", "secret": "Key or SAS token", "anonymous": "Anonymous"}
    default_label = "no account"
    login_advice = f"Set {AZURE_STRING}, or set AZURE_STORAGE_ACCOUNT_NAME and run `az login`"
    endpoint_variable = AZURE_STRING

    def usual_connection(self) -> Connection:
        env = os.environ
        pairs = (part.partition("=") for part in env.get(AZURE_STRING, "").split(";"))
        given = {name.strip().lower(): value for name, _, value in pairs}
        account = given.get("accountname") or env.get("AZURE_STORAGE_ACCOUNT_NAME") or env.get("AZURE_STORAGE_ACCOUNT")
        usual = account and f"https://{account}.blob.{given.get('endpointsuffix', 'core.windows.net')}"
        secret = next(filter(None, map(env.get, _AZURE_CREDENTIALS)), None)
        return Connection(
            endpoint=checked_endpoint(given.get("blobendpoint") or usual), credentials=fingerprint(secret)
        )

    def credentials_found(self) -> list[str]:
        return [name for name in _AZURE_CREDENTIALS if os.environ.get(name)]


class SftpService(Service):
    name = "sftp"
    title = "SFTP"
    example = "sftp://user@host/path"
    schemes = ("sftp",)
    stores: ClassVar = {"sftp": f"{_HERE}.sftp:SftpStore"}

    def parse(self, url: str) -> Address | None:
        host, _, path = url.partition("://")[2].partition("/")
        if not _SFTP_HOST.fullmatch(host) or urlsplit(f"//{host}").port == 0:
            return None
        # The guards on deleting go by the path, so it has one spelling.
        parts = [part for part in path.split("/") if part not in ("", ".")]
        return None if ".." in parts else Address("sftp", host, "/".join(parts))


class WebService(Service):
    """It comes last, and takes the web addresses that are no other service's pages."""

    name = "web"
    title = "The web"
    example = "https://host/file"
    schemes = ()
    stores: ClassVar = dict.fromkeys(("http", "https"), f"{_HERE}.web:WebStore")

    def parse(self, url: str) -> Address | None:
        return None

    def parse_page(self, url: str) -> Address | None:
        return web_addresses.parse(url)
