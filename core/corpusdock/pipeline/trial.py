"""A shard job tried on a sample, through the real reader and writer. Both the plan and the estimate rest on it."""

from dataclasses import dataclass

import pyarrow as pa

from corpusdock.base.units import Figure
from corpusdock.corpus.access import choose
from corpusdock.corpus.corpus import Corpus
from corpusdock.corpus.sampling import take_sample
from corpusdock.formats.registry import writer_for
from corpusdock.formats.shapes import Shape, join_rows
from corpusdock.pipeline.options import ShardOptions


@dataclass(frozen=True)
class SplitTrial:
    stored_bytes: int
    rows: Figure
    expanded_bytes: Figure
    output_bytes: Figure


@dataclass(frozen=True)
class Trial:
    shape: Shape
    schema: pa.Schema
    passes_lines: bool
    """JSON lines go to the output as they are, so no schema has to hold them."""
    splits: dict[str, SplitTrial]


def try_on_sample(corpus: Corpus, options: ShardOptions) -> Trial:
    files = corpus.files()
    samples = {name: take_sample(corpus.place.store, split, options.columns) for name, split in files.items()}
    shape = join_rows(sample.shape() for sample in samples.values())
    if options.columns and not set(options.columns) <= set(shape.fields or ()):
        choose(corpus.schema, options.columns)
        shape = join_rows([shape, Shape(fields=dict.fromkeys(options.columns, Shape()))])
    schema = choose(shape.schema(), options.columns)
    writer = options.writer(schema)
    passes_lines = writer_for(options.to).takes_lines and corpus.format == "jsonl" and options.columns is None
    splits = {}
    for name, sample in samples.items():
        tables = sample.tables(schema)
        written = sample.total([writer.encode(table, "0").size_bytes if table.num_rows else 0 for table in tables])
        splits[name] = SplitTrial(
            sum(file.entry.size_bytes for file in files[name]),
            sample.rows(tables),
            sample.total([table.nbytes for table in tables]),
            Figure.about(written.value, 0.25),
        )
    return Trial(shape, schema, passes_lines, splits)
