"""A damaged footer is an ordinary error, where pyarrow left to itself would abort the process."""

import subprocess

import pyarrow as pa
import pytest

import corpusdock as cd
from corpusdock.formats.parquet import thrift
from tests.support.commands import PROGRAM
from tests.support.corpora import parquet

# Fields of a column chunk's metadata, from parquet.thrift.
DAMAGE = {
    "type": {1: (thrift.I32, 5)},
    "codec": {4: (thrift.I32, 33)},
    "histogram": {16: (thrift.STRUCT, {3: (thrift.LIST, (thrift.I64, [1]))})},
}


def damaged(tmp_path, fields, leaf):
    """Write two row groups, and change what the footer says of one chunk of the second."""
    file = parquet(pa.table({"id": range(200), "n": range(200)}), row_group_size=100)
    start = len(file) - 8 - int.from_bytes(file[-8:-4], "little")
    footer = thrift.read_struct(file[start:-8])
    group = footer[4][1][1][1]
    group[1][1][1][leaf][3][1].update(fields)
    changed = thrift.write_struct(footer)
    (path := tmp_path / "a.parquet").write_bytes(file[:start] + changed + len(changed).to_bytes(4, "little") + b"PAR1")
    return path


@pytest.mark.parametrize(
    ("damage", "leaf", "command"),
    [
        ("histogram", 0, ["rows", "--start", "150"]),
        ("histogram", 1, ["rows", "--start", "150"]),
        ("codec", 1, ["query", "SELECT sum(n) FROM data"]),
        ("type", 1, ["query", "SELECT id FROM data WHERE n > 150"]),
    ],
)
def test_a_damaged_chunk_is_reported(tmp_path, damage, leaf, command):
    path = damaged(tmp_path, DAMAGE[damage], leaf)
    done = subprocess.run([*PROGRAM, command[0], path, *command[1:]], capture_output=True, text=True, check=False)
    assert "has a Parquet footer that cannot be read" in " ".join(done.stderr.split())


def test_a_first_column_of_an_extension_type_is_not_taken_for_damage(tmp_path):
    storage = pa.array([{"a": 1, "b": 2}])
    column = pa.ExtensionArray.from_storage(pa.opaque(storage.type, "pair", "test"), storage)
    (tmp_path / "a.parquet").write_bytes(parquet(pa.table({"pair": column})))
    assert cd.open(tmp_path).rows(0, 1).to_pylist() == [{"pair": {"a": 1, "b": 2}}]
