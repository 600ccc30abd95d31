import datetime
from decimal import Decimal

import pyarrow as pa

from tests.support.corpora import documents
from tests.support.training import sharded

READ = """
    import os
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="localhost", SPARK_LOCAL_DIRS=sys.argv[1])
    os.chdir(sys.argv[1])
    from pyspark.sql import SparkSession

    settings = {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
    spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
    tables = [spark.read.parquet(folder).orderBy("id").collect() for folder in sys.argv[2:]]
    result = json.loads(json.dumps([[row.asDict(True) for row in rows] for rows in tables], default=str))
    spark.stop()
"""


def test_spark_reads_parquet_shards(judge, tmp_path):
    extra = {"day": datetime.date(2024, 2, 29), "price": Decimal("1.10")}
    rows = [{**row, **extra, "chat": [{"role": "user", "n": None}] * (row["id"] % 3)} for row in documents(3000)]
    rows[7]["text"] = None
    folders = []
    for codec in ("zstd", "snappy"):
        (folder := tmp_path / codec).mkdir()
        table = pa.Table.from_pylist(rows)
        folders.append(sharded(table, folder, "parquet", shard_size="200KB", compression=codec) / "data")
    expected = [{**row, "day": "2024-02-29", "price": "1.10"} for row in rows]
    assert judge("spark")(READ, tmp_path, *folders) == [expected] * 2
