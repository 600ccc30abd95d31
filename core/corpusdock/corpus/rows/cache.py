"""What has been learnt about files, kept between runs. All of it can be learnt again, so no fault here is an error."""

import hashlib
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from typing import TypeVar

import msgspec

from corpusdock import __version__
from corpusdock.base import home
from corpusdock.base.errors import CorpusdockError
from corpusdock.base.units import MIB
from corpusdock.formats.slices import DataFile
from corpusdock.stores import Store

T = TypeVar("T")
LARGEST_CACHE_BYTES = 256 * MIB
_KEYS_PER_QUERY = 500
_DAY_S = 86_400


def digest(*parts: object) -> bytes:
    return hashlib.blake2b(msgspec.msgpack.encode(parts), digest_size=16).digest()


def file_key(store: Store, file: DataFile) -> bytes:
    """Differs whenever the file's rows might: another version of it, other options or another reader."""
    spec, entry = store.spec, file.entry
    # A name that is not UTF-8 holds surrogates.
    place = ascii((spec.scheme, spec.connection.endpoint, spec.root, entry.path, file.options))
    return digest(__version__, place, store.cache_key(entry), entry.size_bytes, file.format)


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    path = home.cache_dir() / "files.sqlite"
    try:
        with closing(sqlite3.connect(path, timeout=2)) as database, database:
            database.execute("pragma synchronous = off")
            database.execute("create table if not exists facts (key blob primary key, value blob, day integer)")
            yield database
    except sqlite3.OperationalError:
        raise  # Busy, full or read-only, which says nothing against its content.
    except sqlite3.DatabaseError:
        path.unlink(missing_ok=True)
        raise


def recall(keys: Sequence[bytes], kind: type[T]) -> dict[bytes, T]:
    found: dict[bytes, T] = {}
    today, decode = int(time.time() // _DAY_S), msgspec.msgpack.Decoder(kind).decode
    with suppress(sqlite3.Error, OSError, CorpusdockError), _database() as database:
        stale = []
        for start in range(0, len(keys), _KEYS_PER_QUERY):
            some = keys[start : start + _KEYS_PER_QUERY]
            query = f"select key, value, day from facts where key in ({','.join('?' * len(some))})"
            for key, value, day in database.execute(query, some):
                # SQLite does not notice a changed byte, and a wrong count would shift every later row.
                if isinstance(value, bytes) and value[:16] == digest(key, value[16:]):
                    with suppress(msgspec.DecodeError):
                        found[key] = decode(value[16:])
                    if day != today:
                        stale.append((today, key))
        if stale:
            database.executemany("update facts set day = ? where key = ?", stale)
    return found


def remember(facts: Mapping[bytes, object]) -> None:
    """Keep `facts`, dropping those used longest ago when the cache is over its size."""
    if not facts:
        return
    today = int(time.time() // _DAY_S)
    packed = ((key, msgspec.msgpack.encode(value)) for key, value in facts.items())
    # Damage may name a file whose name is not UTF-8.
    with suppress(sqlite3.Error, OSError, CorpusdockError, UnicodeError), _database() as database:
        database.executemany(
            "insert or replace into facts values (?, ?, ?)",
            ((key, digest(key, value) + value, today) for key, value in packed),
        )
        pages, free, page_bytes = (
            database.execute(f"pragma {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
        )
        if (pages - free) * page_bytes > LARGEST_CACHE_BYTES:
            database.execute(
                "delete from facts where rowid in "
                "(select rowid from facts order by day, rowid limit (select count(*) / 2 + 1 from facts))"
            )
