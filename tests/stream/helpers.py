import gzip
import io
import json
from itertools import islice

import pyarrow as pa
import pyarrow.parquet as pq


def rows_of(start, stop, source=0, width=40):
    return [
        {"id": n, "source": source, "text": f"row {n} " + f"{n * 7919:x} " * (width // 8 + n % 5)}
        for n in range(start, stop)
    ]


def encoded(rows, suffix, group_rows=None):
    if suffix == "parquet":
        out = io.BytesIO()
        pq.write_table(pa.Table.from_pylist(rows), out, row_group_size=group_rows, compression="none")
        return out.getvalue()
    lines = "".join(json.dumps(row) + "\n" for row in rows).encode()
    return gzip.compress(lines, 1) if suffix.endswith(".gz") else lines


def files_of(sizes, suffix="parquet", width=40, group_rows=None, first=0):
    """Return files of those numbers of rows, whose ids run on from `first` and whose `source` is the file's number."""
    files = {}
    for number, size in enumerate(sizes):
        files[f"part-{number:03d}.{suffix}"] = encoded(rows_of(first, first + size, number, width), suffix, group_rows)
        first += size
    return files


def ids(rows, count=None):
    return [row["id"] for row in islice(rows, count)]


def saved(stream):
    return json.loads(json.dumps(stream.state_dict()))


def in_stints(make, stints):
    """Read one epoch, through a new stream after each number of items in `stints`."""
    items, state = [], None
    for count in [*stints, None]:
        stream = make()
        if state:
            stream.load_state_dict(state)
        items += islice(stream, count)
        state = saved(stream)
    return items
