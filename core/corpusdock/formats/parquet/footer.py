"""What a footer says of each column chunk, taken only once it is safe to ask.

pyarrow aborts the process when asked about a chunk whose codec, type or level histogram is damaged. Its reader meets
the same faults with an ordinary error, so it is first sent through the chunks, over a file that has no pages.
"""

import io
import threading
from collections import deque
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

FAULTS = (pa.ArrowException, OSError, UnicodeDecodeError)
"""What pyarrow raises for a damaged file."""


class _NoPages(io.RawIOBase):
    """Seems long enough for any chunk, and gives no bytes."""

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        return self.tell()

    def tell(self) -> int:
        return 2**62

    def read(self, size: int = -1) -> bytes:
        return b""


class Footer:
    """Threads may share it. Damage raises one of `FAULTS`."""

    def __init__(self, metadata: Any) -> None:
        self.metadata = metadata
        self._file = pq.ParquetFile(pa.PythonFile(_NoPages(), "r"), metadata=metadata, pre_buffer=False, buffer_size=1)
        self._columns = [path[0] for path in self._file.reader.column_paths]
        self._types = [leaf.physical_type for leaf in metadata.schema]
        self._sound_groups: set[int] = set()
        self._guard = threading.Lock()

    def chunks(self, groups: Sequence[int], leaves: Sequence[int] | None = None) -> list[Any]:
        """Return the chunks of some leaves, or of all, a row group after another."""
        chosen = range(len(self._types)) if leaves is None else leaves
        if chosen and not self._sound_groups.issuperset(groups):
            with self._guard:
                # Whole columns are named, since pyarrow refuses a part of an extension type.
                names = None if leaves is None else list({self._columns[leaf] for leaf in leaves})
                deque(self._file.iter_batches(1, groups, names, use_threads=False), maxlen=0)
                self._sound_groups.update(groups if leaves is None else ())
        chunks = [group.column(leaf) for group in map(self.metadata.row_group, groups) for leaf in chosen]
        if [chunk.physical_type for chunk in chunks] != [self._types[leaf] for leaf in chosen] * len(groups):
            raise pa.ArrowInvalid("a column chunk has another type than its column")
        return chunks
