"""Rebuilding files from what a Xet client uploads: blocks ("xorbs") of chunks, and shards that list them."""

import struct

import lz4.frame
import numpy as np

from tests.hub_server.storage import HubError

_RECORD = 48


def _hex(raw):
    return "".join(f"{word:016x}" for word in struct.unpack("<4Q", raw))


def _from_planes(planes):
    data, start = np.empty(len(planes), np.uint8), 0
    for plane in range(4):
        size = len(data[plane::4])
        data[plane::4] = np.frombuffer(planes, np.uint8, size, start)
        start += size
    return data.tobytes()


def _chunks(xorb, first, end):
    with xorb.open("rb") as file:
        for index in range(end):
            header = file.read(8)
            size = int.from_bytes(header[1:4], "little")
            if index < first:
                file.seek(size, 1)
            elif header[4] == 0:
                yield file.read(size)
            else:
                data = lz4.frame.decompress(file.read(size))
                yield _from_planes(data) if header[4] == 2 else data


def register_shard(storage, shard):
    """Store each file that a shard describes as a blob, and remember its Xet hash."""
    at = _RECORD
    while shard[at : at + 32] != b"\xff" * 32:
        file_hash, flags, count = struct.unpack_from("<32sII", shard, at)
        terms = [struct.unpack_from("<32s4I", shard, at + _RECORD * (1 + index)) for index in range(count)]
        at += _RECORD * (1 + count + count * (flags >> 31 & 1) + (flags >> 30 & 1))
        xorbs = [(storage.root / "xorbs" / _hex(name), first, end) for name, _, _, first, end in terms]
        if not all(xorb.exists() for xorb, _, _ in xorbs):
            raise HubError(400, "The shard refers to a xorb that was never uploaded")
        sha256 = storage.add_blob(chunk for term in xorbs for chunk in _chunks(*term))
        storage.write(storage.root / "xet" / _hex(file_hash), [sha256.encode()])
