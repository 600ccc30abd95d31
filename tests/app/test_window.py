import pytest

pytest.importorskip("PySide6")

from corpusdock_app.dialogs.start import ShardDialog
from corpusdock_app.window import Window
from tests.support.corpora import parquet_rows


def test_the_sample_is_shown_sized_and_sharded(qtbot, hub):
    window = Window()
    qtbot.addWidget(window)
    window.show()
    window.corpus.sample.click()
    qtbot.waitUntil(
        lambda: window.corpus.model.rowCount() > 0 and "fits" in window.corpus.estimate.text(), timeout=60_000
    )
    window.corpus.shard.click()
    dialog = window.findChild(ShardDialog)
    dialog.destination.setText(hub.url)
    dialog.start.click()
    jobs = window.jobs.list
    qtbot.waitUntil(lambda: bool(jobs.topLevelItemCount()) and jobs.topLevelItem(0).text(2) == "done", timeout=60_000)
    assert len(parquet_rows(hub.files())) == 5000
