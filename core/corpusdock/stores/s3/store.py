"""An S3 bucket as a store."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing, suppress
from datetime import datetime
from typing import Any

from corpusdock.base.errors import Denied, NotFound, Refused, Unsupported
from corpusdock.base.threads import ordered_map
from corpusdock.base.units import KIB, MIB, plural
from corpusdock.stores.base import Entry, RootList, StoreSpec, join
from corpusdock.stores.fsspec.store import OnFsspec
from corpusdock.stores.retry import WrongAnswer, retrying
from corpusdock.stores.s3.client import operate, request
from corpusdock.stores.s3.errors import Rejected, lacks_right, not_s3, s3_errors, status_of
from corpusdock.stores.s3.ways import may_be_about_checksum

_ARCHIVES = ("GLACIER", "DEEP_ARCHIVE")
_TIERED = "INTELLIGENT_TIERING"
_TIERED_TO_TRY = 100
_SMALL_BYTES = MIB


class BucketList(RootList):
    def url(self, path: str) -> str:
        return f"s3://{path}"

    def children(self, folder: str) -> Iterator[list[Entry]]:
        arguments: dict[str, str] = {}

        def attempt() -> Any:
            return request(self.spec.connection, "s3://", lambda s3: s3.list_buckets(**arguments))

        while True:
            try:
                answer = retrying(attempt)
            except Denied as error:
                raise type(error)(f"{error} A bucket that is not listed may still open as s3://bucket.") from error
            if "Buckets" not in answer and "Owner" not in answer:
                raise not_s3("s3://")
            yield [Entry(bucket["Name"], kind="folder") for bucket in answer.get("Buckets", [])]
            if not answer.get("ContinuationToken"):
                return
            arguments["ContinuationToken"] = answer["ContinuationToken"]


class S3Store(OnFsspec):
    uploader_class = "corpusdock.stores.s3.upload:S3Uploader"
    manager_class = "corpusdock.stores.fsspec.s3:S3Manager"

    def __init__(self, spec: StoreSpec) -> None:
        super().__init__(spec)
        self._cold: dict[str, str] = {}
        """The storage class of each file seen that may be archived. An `Entry` must not change when its class does."""

    @property
    def is_directory_bucket(self) -> bool:
        """Such a bucket, or its access point, has no MD5 ETags and lists only prefixes that end in a slash."""
        return self.spec.root.endswith(("--x-s3", "--xa-s3"))

    def url(self, path: str) -> str:
        return f"s3://{join(self.spec.root, path)}"

    def filesystem(self, path: str) -> AbstractContextManager[Any]:
        from corpusdock.stores.fsspec.s3 import lent_filesystem

        return lent_filesystem(self.spec.connection, self.url(path))

    def attempt(self, operation: str, path: str, **arguments: Any) -> Any:
        """Make one request about `path`."""
        return self.exchange(operation, path, arguments, small=False)

    def exchange(self, operation: str, path: str, arguments: dict[str, Any], *, small: bool) -> Any:
        """Do as `attempt` does. With `small`, for the whole of a small file, it is cheaper and answers in brief."""
        payer = {"RequestPayer": "requester"} if self.spec.connection.requester_pays else {}
        arguments = {"Bucket": self.spec.root, **payer, **arguments}
        return operate(self.spec.connection, self.url(path), operation, arguments, small=small)

    def call(self, operation: str, path: str, **arguments: Any) -> Any:
        return retrying(lambda: self.attempt(operation, path, **arguments))

    def head(self, path: str, **arguments: Any) -> Any:
        """Return what HEAD says of a file. A refusal of HEAD has no body, so GET is asked for the reason."""
        try:
            return self.call("head_object", path, Key=path, **arguments)
        except (Denied, Rejected) as error:
            if status_of(error) not in (400, 403):
                raise
        # Learning that a token has expired is also what gets it renewed.
        self._try_reading(path)
        return self.call("head_object", path, Key=path, **arguments)

    def find(self, path: str) -> Any:
        """Return what HEAD says of a file, or nothing where it is absent or may not be read."""
        # Under KMS, asking for the checksum needs more rights than reading does.
        for arguments in ({"ChecksumMode": "ENABLED"}, {}):
            try:
                return self.head(path, **arguments)
            except NotFound:
                break
            except (Denied, Rejected) as error:
                if not lacks_right(error) and not (arguments and may_be_about_checksum(error)):
                    raise
        return {}

    def _try_reading(self, path: str) -> None:
        def attempt() -> None:
            # An empty file has no first byte.
            with suppress(WrongAnswer):
                self.peek(path, 1)

        retrying(attempt)

    def _entry(self, path: str, size_bytes: int, described: Any) -> Entry:
        if (kind := described.get("StorageClass")) in (*_ARCHIVES, _TIERED):
            self._cold[path] = kind
        return Entry(path, size_bytes, described.get("ETag", "").strip('"'))

    def _has_files_below(self, path: str) -> bool:
        """Some tools mark a folder with an empty object of its name."""
        with suppress(Denied):
            return any(answer.get("Contents") for answer in self.listing(path, Prefix=f"{path}/", MaxKeys=1))
        return False

    def stat(self, path: str) -> Entry:
        denied = None
        if path:
            try:
                head = self.head(path)
                if not head["ContentLength"] and self._has_files_below(path):
                    return Entry(path, kind="folder")
                return self._entry(path, head["ContentLength"], head)
            except (Denied, NotFound) as error:
                if isinstance(error, Denied) and not lacks_right(error):
                    raise
                denied = error if isinstance(error, Denied) else None
        for answer in self.listing(path, Prefix=f"{path}/" if path else "", MaxKeys=1):
            if not path or answer.get("Contents"):
                return Entry(path, kind="folder")
        # Credentials that may list only some prefixes are denied a file that does not exist, too.
        if denied and not self.lacks(path):
            raise denied
        raise self.missing(path)

    def lacks(self, path: str) -> bool:
        """Return whether a listing proves that there is no such file."""
        with suppress(Denied, Rejected):
            pages = self.listing(path, Prefix=path, MaxKeys=1)
            return next((item["Key"] for page in pages for item in page.get("Contents", [])), None) != path
        return False

    def listing(self, folder: str, **arguments: Any) -> Iterator[Any]:
        """Yield the pages of a listing. One may be empty and still not be the last."""

        def attempt() -> Any:
            answer = self.attempt("list_objects_v2", folder, **arguments)
            # Any web page would otherwise read as an empty bucket.
            if not answer.keys() & {"IsTruncated", "KeyCount", "Name"}:
                raise not_s3(self.url(folder))
            return answer

        while True:
            yield (answer := retrying(attempt))
            if not answer.get("IsTruncated"):
                return
            if not answer.get("NextContinuationToken"):
                raise Unsupported(f"The server cut short its listing of {self.url(folder)}: it lacks ListObjectsV2.")
            arguments["ContinuationToken"] = answer["NextContinuationToken"]
            arguments.pop("MaxKeys", None)

    def pages(self, folder: str, *, recursive: bool = False) -> Iterator[list[Entry]]:
        arguments = {"Prefix": f"{folder}/" if folder else ""} | ({} if recursive else {"Delimiter": "/"})
        exists = not folder
        for answer in self.listing(folder, **arguments):
            files, folders = answer.get("Contents", []), answer.get("CommonPrefixes", [])
            with suppress(TypeError, ValueError):
                for item in () if recursive else files:
                    self.dates[item["Key"]] = datetime.fromisoformat(item["LastModified"]).timestamp()
            if exists := exists or bool(files or folders):
                yield [
                    *(Entry(item["Prefix"][:-1], kind="folder") for item in folders),
                    *(self._entry(item["Key"], item["Size"], item) for item in files if item["Key"][-1] != "/"),
                ]
        if not exists:
            raise self.missing(folder)

    def check_readable(self, entries: Iterable[Entry]) -> None:
        """A listing does not say what is restored, or which tier holds a tiered file, so their first bytes are read."""
        cold = [entry.path for entry in entries if entry.path in self._cold and entry.size_bytes]
        tiered = [path for path in cold if self._cold[path] == _TIERED]
        archived = [path for path in cold if self._cold[path] != _TIERED]
        sample = tiered[:: len(tiered) // _TIERED_TO_TRY + 1]
        try:
            list(ordered_map(self._try_reading, [*archived, *sample], threads=32))
        except Refused as error:
            if len(archived) < 2:
                raise
            count = f"In all, {plural(len(archived), 'file')} of the source are in an archive's storage class."
            raise Refused(f"{error.message.fact} {count}", error.message.remedy) from error

    def stream(self, entry: Entry, start: int, stop: int) -> Generator[bytes, None, None]:
        wanted, whole = f"{start}-{stop - 1}", (start, stop) == (0, entry.size_bytes)
        arguments = {"Key": entry.path, "Range": f"bytes={wanted}", "IfMatch": f'"{entry.version}"'}
        try:
            answer = self.exchange("get_object", entry.path, arguments, small=whole and stop <= _SMALL_BYTES)
        except Rejected as error:
            if error.code == "PreconditionFailed":
                raise self.changed(entry) from error
            raise
        with closing(answer["Body"]) as body, s3_errors(self.url(entry.path)):
            # Some gateways ignore If-Match.
            if answer.get("ETag", "").strip('"') != entry.version:
                raise self.changed(entry)
            if not whole and not answer.get("ContentRange", "").startswith(f"bytes {wanted}/"):
                raise WrongAnswer(f"The server ignored a range request for {self.url(entry.path)}.")
            yield from body.iter_chunks(256 * KIB)

    def peek(self, path: str, size_bytes: int) -> tuple[bytes, str]:
        answer = self.attempt("get_object", path, Key=path, Range=f"bytes=0-{size_bytes - 1}")
        with closing(answer["Body"]) as body, s3_errors(self.url(path)):
            return body.read(size_bytes), answer.get("ETag", "").strip('"')
