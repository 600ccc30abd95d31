"""The window writes what it shows, and says what it leaves out."""

import random

import pytest

import corpusdock as cd
from corpusdock_app.jobs import work as job_work
from tests.app.driving import click, corpus_url, press, type_in
from tests.support.corpora import documents, jsonl


def state(window):
    return window.jobs.current and window.jobs.current.state


def view_of(window, url, until):
    window.go(url)
    until(lambda: corpus_url(window))
    return window.browser.tab.corpus


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT id, 'hidden' AS text FROM data WHERE id >= 10",
        "SELECT * FROM data WHERE id >= 10 ORDER BY id DESC LIMIT 5",
        "SELECT id FROM data WHERE id >= 10",
        "SELECT id FROM data WHERE id >= 10 USING SAMPLE 50",
    ],
)
def test_shard_these_rows_writes_the_rows_shown(window, local, tmp_path, until, sql):
    url = local.put({"a.jsonl": jsonl(documents(6000, words=2))})
    pane = view_of(window, url, until).show_pane("SQL")
    pane.sql.setPlainText(sql)
    click(pane.run)
    until(lambda: pane.report and pane.report.ended)
    shown = [int(pane.grid.rows.index(row, 0).data()) for row in range(min(pane.grid.rows.rowCount(), 50))]
    click(pane.shard)
    until(lambda: window.browser.tab.location.page == "prepare")
    assert pane.picked is not None or pane.table.status.text().endswith("ready to prepare")
    page = window.browser.tab.prepare
    type_in(page.destination.address, str(tmp_path / "out"))
    click(page.start)
    until(lambda: state(window) == "done")
    written = cd.open(tmp_path / "out").batches().read_all()
    assert written["id"].to_pylist()[:50] == shown
    assert "SAMPLE" in sql or written.to_pylist() == cd.query(url, sql).read_all().to_pylist()


def test_a_sample_of_a_large_gzip_is_not_called_random(window, local, until):
    chance = random.Random(0)
    rows = [{"id": n, "text": chance.randbytes(500).hex()} for n in range(20_000)]
    view = view_of(window, local.put({"a.jsonl.gz": jsonl(rows, "gzip")}), until)
    until(lambda: view.rows.grid.rows.rows)
    click(view.rows.sample)
    until(lambda: "from the start of the file" in view.rows.table.status.text())
    until(lambda: view.rows.tools.summary)
    assert view.rows.tools.summary.from_start or view.rows.tools.summary.scanned_rows


def test_a_local_copy_is_not_said_to_be_verified(window, local, tmp_path, until):
    cd.copy(local.put({"a.bin": b"a"}), tmp_path / "out")
    press(window, "Ctrl+J")
    until(lambda: state(window) == "done")
    said, _ = job_work.verify(window.jobs.current)
    assert "no checksum" in said and "verified" not in said
