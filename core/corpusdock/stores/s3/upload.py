"""Writing to S3: one request for a small file, and a resumable multipart upload for a large one."""

import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any

from isal import isal_zlib

from corpusdock.base.errors import CorpusdockError, Damaged, Denied, NotFound, Transient, Unsupported
from corpusdock.base.threads import ordered_map
from corpusdock.base.units import MIB, format_size
from corpusdock.stores.base import Entry
from corpusdock.stores.checksums import SourceCheck, algorithm_of, multipart_etag, read_checked
from corpusdock.stores.files import File
from corpusdock.stores.flow import IN_FLIGHT_BYTES, FilePart, Turns, in_parts, pieces
from corpusdock.stores.retry import Backoff, retrying
from corpusdock.stores.s3 import moving, multipart, rights
from corpusdock.stores.s3.errors import UPLOAD_LOST, Rejected
from corpusdock.stores.s3.options import storage_arguments
from corpusdock.stores.s3.parts import LARGEST_PART_BYTES, MOST_PARTS, Body, encoded, etag_is_md5, part_size, whole_crc
from corpusdock.stores.s3.store import S3Store
from corpusdock.stores.s3.ways import Way, Ways, is_not_understood, may_be_about_checksum
from corpusdock.stores.uploads import Sending, Sent, Uploader, is_temporary

_ONE_REQUEST_BYTES = 8 * MIB
_LONGEST_KEY_BYTES = 1024
_ETAG = re.compile(r"[0-9a-f]{32}(-\d+)?")


class S3Uploader(Uploader):
    store: S3Store

    def __init__(self, store: S3Store) -> None:
        super().__init__(store)
        self._ways = Ways(store.spec.connection.option("checksum"))

    def check(self, folder: str, *, public: bool) -> None:
        # Directory buckets, and rights to one prefix, allow only a listing that ends in a slash.
        next(self.store.listing(folder, Prefix=f"{folder}/" if folder else "", MaxKeys=1))
        # Some tools mark a folder with an empty object.
        if folder and self.store.find(folder).get("ContentLength"):
            raise self.not_a_folder(folder)

    def check_rights(self, folder: str, path: str | None = None) -> None:
        if path:
            rights.check_writing(self.store, path)
        else:
            rights.check_staging(self, folder)

    def check_limits(self, sizes_bytes: Mapping[str, int]) -> None:
        for path, size_bytes in sizes_bytes.items():
            if size_bytes > MOST_PARTS * LARGEST_PART_BYTES:
                raise Unsupported(f"{path} is {format_size(size_bytes)}, more than S3 takes. Shard it first.")
            if len(path.encode(errors="replace")) > _LONGEST_KEY_BYTES:
                raise Unsupported(f"The key {path} is longer than S3's {_LONGEST_KEY_BYTES:,} bytes. Shorten it.")

    def stored_checksum(self, entry: Entry) -> str | None:
        etag = None if self.store.is_directory_bucket else _ETAG.fullmatch(entry.version)
        if etag and not etag[1] and entry.size_bytes <= _ONE_REQUEST_BYTES:
            return f"md5:{entry.version}"
        head = self.store.find(entry.path)
        if head.get("ETag", "").strip('"') != entry.version:
            return None
        if crc := whole_crc(head):
            return crc
        if not etag or not etag_is_md5(head):
            return None
        if not etag[1]:
            return f"md5:{entry.version}"
        with suppress(Rejected):
            return f"etag/{self.store.head(entry.path, PartNumber=1)['ContentLength'] or 1}:{entry.version}"
        return None

    def is_sure_of(self, entry: Entry, checksum: str) -> bool:
        algorithm, _, part_bytes = algorithm_of(checksum).partition("/")
        if algorithm != "etag":
            return algorithm == "crc32" or etag_is_md5(self.store.find(entry.path))
        # The parts were taken to be of one size, as most clients make them.
        count = int(entry.version.partition("-")[2])
        if count != -(-entry.size_bytes // int(part_bytes)):
            return False
        heads = ordered_map(lambda number: self.store.head(entry.path, PartNumber=number), range(2, count), 16)
        return all(head["ContentLength"] == int(part_bytes) for head in heads)

    def _storage(self, path: str, sending: Sending) -> dict[str, str]:
        """A temporary file gets no storage class: most bill a month at least, and an archive cannot be copied from."""
        return storage_arguments(self.store.spec.connection, with_class=not (sending.read_often or is_temporary(path)))

    def _guard(self, path: str, sending: Sending, conditional: bool, *, look: bool = False) -> dict[str, str]:
        """Return the arguments that keep a write from replacing a file, looking for one first if need be."""
        if not sending.replace and (look or not conditional) and self.store.find(path):
            raise Rejected(f"{self.store.url(path)} exists.", "PreconditionFailed")
        return {"IfNoneMatch": "*"} if conditional and not sending.replace else {}

    def send(self, source: File, path: str, sending: Sending) -> Sent:
        upload, begun_again = sending.saved.get("upload"), False
        while True:
            try:
                if source.size_bytes <= _ONE_REQUEST_BYTES:
                    return self._send_whole(source, path, sending)
                with self.flow.large_files.take():
                    upload = upload or self._begin(source, path, sending)
                    return self._send_parts(source, path, sending, upload)
            except (Denied, Rejected) as error:
                if upload and _needs_md5(upload, sending, error) and not begun_again and self._ways.avoid_crc():
                    multipart.abort(self.store, path, [upload["id"]])
                    upload, begun_again = None, True
                    continue
                if not isinstance(error, Rejected) or error.code not in ("PreconditionFailed", *UPLOAD_LOST):
                    raise
                multipart.abort(self.store, path, [upload["id"]] if upload else [])
                # An earlier attempt may have landed although its answer never came.
                with suppress(NotFound):
                    if (found := self.store.stat(path)).kind == "file" and self.holds(found, source):
                        return Sent(path, source.size_bytes, self.stored_checksum(found))
                if error.code == "PreconditionFailed":
                    raise self.in_the_way(path) from error
                if begun_again:
                    raise
                upload, begun_again = None, True

    def _put(self, operation: str, path: str, body: Body, *, crc: bool, **arguments: Any) -> tuple[Any, str | None]:
        """Return the answer and the confirmed checksum."""

        def attempt() -> tuple[Any, str | None]:
            given = {"Key": path, **body.arguments(crc=crc), **arguments}
            answer = self.store.exchange(operation, path, given, small=not body.waits_for_leave)
            return answer, body.confirmed(answer, self.store.url(path))

        return retrying(lambda: self.flow.request(attempt))

    def _send_whole(self, source: File, path: str, sending: Sending) -> Sent:
        size_bytes = source.size_bytes
        with self.flow.in_flight(size_bytes), Body([read_checked(source)], size_bytes, sending.progress) as body:

            def put(way: Way) -> tuple[Any, str | None]:
                arguments = self._guard(path, sending, way.conditional) | self._storage(path, sending)
                return self._put("put_object", path, body, crc=way.crc, **arguments)

            answer, checksum = self._ways.attempt(put)
        etag = answer.get("ETag", "").strip('"')
        return Sent(path, size_bytes, checksum, version=etag, history_id=moving.version_id(answer))

    def _begin(self, source: File, path: str, sending: Sending) -> dict[str, Any]:
        self.abandon(path, sending.saved)
        # A kill between the request and the next mark leaves an upload whose id only the server knows.
        sending.save("upload", None)

        def create(way: Way) -> dict[str, Any]:
            kind = {"ChecksumAlgorithm": "CRC32", "ChecksumType": "FULL_OBJECT"} if way.crc else {}
            upload_id = multipart.create(self.store, path, kind | self._storage(path, sending))
            return {"id": upload_id, "part_bytes": part_size(source.size_bytes), "crc": way.crc}

        sending.save("upload", upload := self._ways.attempt(create))
        return upload

    def _send_parts(self, source: File, path: str, sending: Sending, upload: dict[str, Any]) -> Sent:
        check = SourceCheck(source, computed_elsewhere=("crc32",))
        sent_before = {name for name, saved in list(sending.saved.items()) if _is_part_of(upload, name, saved)}
        # A hash cannot be carried on from the middle, and a resume does not fetch the earlier parts again.
        hashing = check.hashing and not sent_before
        admitted, hashed = Turns(hashing), Turns(hashing)

        def send_part(part: FilePart) -> list[Any]:
            name, size_bytes = f"part/{part.number}", part.stop - part.start
            if name in sent_before:
                return [*sending.saved[name][1:], size_bytes]
            with ExitStack() as stack:
                stack.callback(hashed.end, part.number)
                # In order, or later parts could fill the room while they wait for this one to be hashed.
                with admitted.take(part.number):
                    # However large the parts, a few go at once.
                    stack.enter_context(self.flow.in_flight(min(size_bytes, IN_FLIGHT_BYTES // 4)))
                body = stack.enter_context(Body(pieces(source, part.start, part.stop), size_bytes, part.progress))
                where = {"UploadId": upload["id"], "PartNumber": part.number}
                answer, confirmed = self._put("upload_part", path, body, crc=upload["crc"], **where)
                sending.save(name, saved := [upload["id"], answer.get("ETag", ""), body.crc, bool(confirmed)])
                with hashed.take(part.number):
                    for data in body.chunks() if hashing else ():
                        check.update(data)
            return [*saved[1:], size_bytes]

        parts: list[dict[str, Any]] = []
        whole, all_confirmed = 0, True
        for etag, crc, confirmed, size in in_parts(
            source.size_bytes, upload["part_bytes"], send_part, sending.progress
        ):
            whole, all_confirmed = isal_zlib.crc32_combine(whole, crc, size), all_confirmed and confirmed
            parts.append({"PartNumber": len(parts) + 1, "ETag": etag})
            if upload["crc"]:
                parts[-1]["ChecksumCRC32"] = encoded(crc)
        expected = [f"crc32:{whole:08x}"]
        try:
            if hashing or check.algorithm == "crc32":
                check.finish(*expected)
        except Damaged:
            multipart.abort(self.store, path, [upload["id"]])
            sending.save("upload", None)
            raise
        with suppress(ValueError):
            etag = multipart_etag(bytes.fromhex(part["ETag"].strip('"')) for part in parts)
            expected += [f"etag/{upload['part_bytes']}:{etag}"] if all_confirmed else []
        answer = self._complete(path, sending, upload, parts, whole)
        if not whole_crc(answer):
            answer = self.store.find(path) or answer
        wrong_size = answer.get("ContentLength", source.size_bytes) != source.size_bytes
        if wrong_size or whole_crc(answer) not in (None, expected[0]):
            raise Damaged(f"{self.store.url(path)} was stored wrongly.", remedy="Send it again with {overwrite}.")
        version = answer.get("ETag", "").strip('"')
        found = whole_crc(answer), f"etag/{upload['part_bytes']}:{version}"
        return Sent(path, source.size_bytes, next((one for one in expected if one in found), None), version=version)

    def _complete(self, path: str, sending: Sending, upload: dict[str, Any], parts: list[Any], whole: int) -> Any:
        request = {"Key": path, "UploadId": upload["id"]}

        def attempt(way: Way) -> Any:
            crc = way.crc and upload["crc"]
            total = {"ChecksumCRC32": encoded(whole), "ChecksumType": "FULL_OBJECT"} if crc else {}
            # Some stores ignore the condition, and a long upload leaves time for something else to take the name.
            guard = self._guard(path, sending, way.conditional, look=True)
            return self.store.attempt(
                "complete_multipart_upload", path, MultipartUpload={"Parts": parts}, **request, **total, **guard
            )

        backoff = Backoff()
        while True:
            try:
                return self._ways.attempt(attempt)
            except Transient as error:
                backoff.after(error)
                if whole_crc(head := self.store.find(path)) == f"crc32:{whole:08x}":
                    # It landed, unless the same content was there already.
                    multipart.abort(self.store, path, [upload["id"]])
                    return head

    def abandon(self, path: str, saved: Mapping[str, Any]) -> None:
        if saved.get("upload"):
            multipart.abort(self.store, path, [saved["upload"]["id"]])
        elif "upload" in saved:
            multipart.abort_unknown(self.store, path)

    def commit(
        self,
        message: str,
        *,
        add: Sequence[Sent] = (),
        move: Sequence[tuple[Sent, str]] = (),
        delete: Sequence[str] = (),
    ) -> None:
        list(ordered_map(lambda change: moving.rename(self, *change), move, threads=16))
        list(ordered_map(lambda path: moving.remove(self.store, path), delete, threads=16))

    def erase_replaced(self, sent: Sent) -> None:
        if sent.history_id:
            moving.erase_replaced(self.store, sent.path, sent.history_id)


def _needs_md5(upload: dict[str, Any], sending: Sending, error: CorpusdockError) -> bool:
    """Return whether an upload with CRC32 should begin again without. A late denial is not worth its parts."""
    no_parts = not any(_is_part_of(upload, name, saved) for name, saved in list(sending.saved.items()))
    return bool(upload["crc"]) and (is_not_understood(error) or (no_parts and may_be_about_checksum(error)))


def _is_part_of(upload: dict[str, Any], name: str, saved: Any) -> bool:
    return name.startswith("part/") and bool(saved) and saved[0] == upload["id"]
