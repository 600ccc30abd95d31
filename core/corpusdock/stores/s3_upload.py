"""Writing to S3: one request for a small file, and a resumable multipart upload for a large one."""

import base64
import io
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from isal import isal_zlib

from corpusdock.base.control import current
from corpusdock.base.errors import Damaged, Denied, NotFound
from corpusdock.base.threads import ordered_map
from corpusdock.base.units import MIB
from corpusdock.stores.base import Entry
from corpusdock.stores.files import File
from corpusdock.stores.retry import retrying
from corpusdock.stores.s3 import S3Store
from corpusdock.stores.s3_client import Rejected, filesystem, s3_errors
from corpusdock.stores.uploads import Sending, Sent, Uploader

MOST_PARTS = 10_000
SMALLEST_PART_BYTES = 8 * MIB
# Across all the files of a process, so that a kill costs under 64 MB.
_PARTS_IN_FLIGHT = 7
_part_slots = threading.Semaphore(_PARTS_IN_FLIGHT)


def part_size(size_bytes: int) -> int:
    return max(SMALLEST_PART_BYTES, -(-size_bytes // (MOST_PARTS * MIB)) * MIB)


def _encoded(crc: int) -> str:
    return base64.b64encode(crc.to_bytes(4)).decode()


def _crc_of(file: File) -> int:
    crc = 0
    for data in file.chunks():
        crc = isal_zlib.crc32(data, crc)
    return crc


def _body(data: bytes) -> io.BytesIO:
    current().pace(len(data))
    return io.BytesIO(data)


class S3Uploader(Uploader):
    store: S3Store

    def check(self, folder: str, *, public: bool) -> None:
        self.store.call("list_objects_v2", folder, Prefix=folder, MaxKeys=1)

    def holds(self, existing: Entry, source: File) -> bool:
        if existing.size_bytes != source.size_bytes:
            return False
        stored = self._head(existing.path).get("ChecksumCRC32", "-")
        return super().holds(existing, source) if "-" in stored else stored == _encoded(_crc_of(source))

    def _head(self, path: str) -> Any:
        return self.store.call("head_object", path, Key=path, ChecksumMode="ENABLED")

    def send(self, source: File, path: str, sending: Sending) -> Sent:
        guard = {} if sending.replace else {"IfNoneMatch": "*"}
        try:
            if source.size_bytes > SMALLEST_PART_BYTES:
                return self._send_parts(source, path, sending, guard)
            data = source.read()
            crc = isal_zlib.crc32(data)
            answer = retrying(
                lambda: self.store.attempt(
                    "put_object", path, Key=path, Body=_body(data), ChecksumCRC32=_encoded(crc), **guard
                )
            )
            return self._receipt(path, source, crc, answer)
        except Rejected as error:
            if error.code not in ("PreconditionFailed", "NoSuchUpload"):
                raise
            # An earlier attempt may have landed although its answer never came.
            self.abandon(path, sending.saved)
            with suppress(NotFound):
                if self.holds(self.store.stat(path), source):
                    return Sent(path, source.size_bytes)
            if error.code == "PreconditionFailed":
                raise self.in_the_way(path) from error
            sending.save("upload", None)
            return self.send(source, path, sending)

    def _receipt(self, path: str, source: File, crc: int, answer: Any) -> Sent:
        stored = answer.get("ChecksumCRC32", "-")
        if "-" in stored:
            return Sent(path, source.size_bytes)
        if stored != _encoded(crc):
            raise Damaged(f"{self.store.url(path)} was stored with the wrong checksum. Send it again with --overwrite.")
        return Sent(path, source.size_bytes, f"crc32:{crc:08x}")

    def _send_parts(self, source: File, path: str, sending: Sending, guard: dict[str, str]) -> Sent:
        upload = sending.saved.get("upload") or self._begin(source, path, sending)
        size = upload["part_bytes"]
        request = {"Key": path, "UploadId": upload["id"]}

        def send_part(number: int) -> tuple[str, int]:
            name = f"part/{number}"
            saved = sending.saved.get(name)
            if saved and saved[0] == upload["id"]:
                return saved[1], saved[2]
            with _part_slots:
                data = source.read((number - 1) * size, number * size)
                crc = isal_zlib.crc32(data)
                answer = retrying(
                    lambda: self.store.attempt(
                        "upload_part", path, PartNumber=number, Body=_body(data), ChecksumCRC32=_encoded(crc), **request
                    )
                )
                sending.save(name, [upload["id"], answer["ETag"], crc])
            return answer["ETag"], crc

        parts, whole, done = [], 0, 0
        numbers = range(1, -(-source.size_bytes // size) + 1)
        for number, (etag, crc) in enumerate(ordered_map(send_part, numbers, _PARTS_IN_FLIGHT, ahead=64), 1):
            length = min(size, source.size_bytes - done)
            whole = isal_zlib.crc32_combine(whole, crc, length)
            parts.append({"PartNumber": number, "ETag": etag, "ChecksumCRC32": _encoded(crc)})
            sending.progress(done := done + length)
        self.store.call(
            "complete_multipart_upload",
            path,
            MultipartUpload={"Parts": parts},
            ChecksumCRC32=_encoded(whole),
            ChecksumType="FULL_OBJECT",
            **request,
            **guard,
        )
        return self._receipt(path, source, whole, self._head(path))

    def _begin(self, source: File, path: str, sending: Sending) -> dict[str, Any]:
        if "upload" in sending.saved:
            self.abandon(path, sending.saved)
        # A kill between the request and the next mark leaves an upload whose id only the server knows.
        sending.save("upload", None)
        answer = self.store.call(
            "create_multipart_upload", path, Key=path, ChecksumAlgorithm="CRC32", ChecksumType="FULL_OBJECT"
        )
        upload = {"id": answer["UploadId"], "part_bytes": part_size(source.size_bytes)}
        sending.save("upload", upload)
        return upload

    def abandon(self, path: str, saved: Mapping[str, Any]) -> None:
        if "upload" not in saved:
            return
        ids = [saved["upload"]["id"]] if saved["upload"] else []
        if not ids:
            with suppress(Denied):
                listed = self.store.call("list_multipart_uploads", path, Prefix=path).get("Uploads", [])
                ids = [upload["UploadId"] for upload in listed if upload["Key"] == path]
        for upload_id in ids:
            with suppress(Rejected):
                self.store.call("abort_multipart_upload", path, Key=path, UploadId=upload_id)

    def commit(
        self,
        message: str,
        *,
        add: Sequence[Sent] = (),
        move: Sequence[tuple[Sent, str]] = (),
        delete: Sequence[str] = (),
    ) -> None:
        bucket = self.store.spec.root
        files = filesystem(self.store.spec.connection) if move else None

        def copy(old: str, new: str) -> None:
            assert files is not None
            with s3_errors(self.store.url(old)):
                files.cp_file(f"{bucket}/{old}", f"{bucket}/{new}")

        def rename(change: tuple[Sent, str]) -> None:
            sent, path = change
            try:
                retrying(lambda: copy(sent.path, path))
            except NotFound:
                if self.store.stat(path).size_bytes != sent.size_bytes:
                    raise
            remove(sent.path)

        def remove(path: str) -> None:
            self.store.call("delete_object", path, Key=path)

        list(ordered_map(rename, move, threads=16))
        list(ordered_map(remove, delete, threads=16))
