from inspect import Parameter, signature

import pytest
from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QScreen
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import corpusdock as cd
from corpusdock_app.dialogs.fields import Pairs, spell
from corpusdock_app.jobs.work import loading_snippets
from corpusdock_app.prepare import work
from corpusdock_app.prepare.draft import Draft, DraftStep, step_title
from corpusdock_app.prepare.templates import TEMPLATES, from_template
from corpusdock_app.source import ReadAs, Source
from tests.app.driving import LEFT, click, corpus_url, dialog_of, press, type_in, unnamed
from tests.app.preparing import add_step, choose, funnel, give_file, prepare, prepare_page, state, write
from tests.support.corpora import documents, jsonl, parquet_rows

ROWS = [{"id": n, "text": f"Note {n % 80}." + " Write to ann@mail.org today." * (n == 7)} for n in range(100)]
ROWS[3]["text"] = "<b>junk</b>"


def rows_at(url, **options):
    return cd.open(url, **options).batches().read_all().to_pylist()


def click_stage(page, title):
    view = page.outcome.funnel
    [item] = view.findItems(title, Qt.MatchFlag.MatchExactly)
    QTest.mouseClick(view.viewport(), LEFT, pos=view.visualItemRect(item).center())


def test_the_view_and_the_steps_are_what_is_published(window, hub_server, hub, local, until):
    window.go(local.put({"train.jsonl": jsonl(ROWS)}))
    until(lambda: corpus_url(window))
    window.browser.tab.corpus.rows.state.set(cd.View(filters=(cd.Filter("text NOT LIKE '%junk%'"),)))
    press(window, "Ctrl+Shift+S")
    page = prepare_page(window, until)
    add_step(page, "Dedup")
    add_step(page, "Redact")
    late = add_step(page, "Where", condition="nonsense > 1")
    until(lambda: "nonsense" in late.verdict.text())
    type_in(late.form.fields["condition"].field, "id >= 5")
    stages = [("Read", 100), ("Where", 99), ("Dedup", 81), ("Redact", 81), ("Where", 77), ("Written", 77)]
    until(lambda: funnel(page) == stages)
    assert not late.verdict.text() and page.summary.fit.tone == "good"

    click_stage(page, "Dedup")
    assert page.editor.steps[1].is_open and "18" in page.outcome.reasons.text()
    assert "id: 99" in page.outcome.examples.toPlainText() and "matches row 19" in page.outcome.examples.toPlainText()
    click_stage(page, "Redact")
    assert "ann@mail.org <EMAIL>" in page.outcome.examples.toPlainText()
    page.outcome.funnel.select(1)
    assert "<b>junk</b>" in page.outcome.examples.toPlainText()

    click(late.up)
    click(late.up)
    click(page.editor.steps[3].switch)
    until(lambda: funnel(page) == [("Read", 100), ("Where", 99), ("Where", 95), ("Dedup", 81), ("Written", 81)])
    type_in(page.destination.address, hub.repo_id)
    until(lambda: "private" in page.summary.audience.text())
    assert not unnamed(page)
    write(window, page, until)
    assert rows_at(hub.url) == [*ROWS[5:85], ROWS[87]]
    assert hub_server.storage.repo(hub.repo_id)["private"]


def test_a_conversion_is_written_verified_loaded_and_opened(window, s3, local, until):
    rows = documents(200)
    page = prepare(window, until, local.put({"train.jsonl": jsonl(rows)}), s3.url)
    until(lambda: page.editor.output.format.currentText() == "Parquet (recommended)")
    write(window, page, until)
    assert parquet_rows(s3.files()) == rows
    jobs = window.jobs
    click(jobs.buttons["verify"])
    until(lambda: jobs.verdict.tone == "good" and "200 rows" in jobs.verdict.text())
    choose(jobs.others, "Load in Python…")
    snippet = dialog_of(window)
    until(snippet.copy.isEnabled)
    click(snippet.copy)
    assert f"{s3.url}/data/train-" in QApplication.clipboard().text()
    click(snippet.dismiss)
    click(jobs.buttons["open"])
    until(lambda: corpus_url(window) == s3.url)
    s3.put({next(name for name in s3.files() if name.endswith(".parquet")): b"other"})
    click(jobs.buttons["verify"])
    until(lambda: jobs.verdict.tone == "danger" and "has changed" in jobs.verdict.text())


def test_the_keyboard_alone_adds_a_step_and_writes(window, local, tmp_path, until):
    window.change("download_folder", str(tmp_path))
    url = local.put({"a.csv": b"1;x\n2;x\n3;y\n"})
    window.act("shard", Source(url, read_as=ReadAs(options=(("sep", ";"), ("names", ["n", "word"])))))
    page = prepare_page(window, until)
    press(window, "Space")
    for key in (*[Qt.Key.Key_Down] * 3, Qt.Key.Key_Return):
        QTest.keyClick(page.editor.kinds, key)
    window.activateWindow()
    until(window.isActiveWindow)
    QTest.keyClicks(QApplication.focusWidget(), "word")
    press(window, "Tab")
    assert page.destination.address.hasFocus()
    until(lambda: funnel(page))
    reached = []
    for _ in range(20):
        press(window, "Tab")
        reached.append(QApplication.focusWidget())
    assert page.outcome.examples in reached and window.jobs_button in reached
    page.setFocus()
    press(window, "Ctrl+Return")
    until(lambda: state(window) == "done")
    assert rows_at(window.jobs.current.destination) == [{"n": 1, "word": "x"}, {"n": 3, "word": "y"}]


def test_code_is_not_run_before_it_is_allowed(window, local, tmp_path, until):
    ran, folder = tmp_path / "ran", tmp_path / "project"
    folder.mkdir()
    (folder / "mine.py").write_text(f"open({str(ran)!r}, 'w').close()\ndef first(table):\n    return table[:1]\n")
    cd.Recipe({"a": local.put({"a.jsonl": jsonl(ROWS[:1])})}, ["python: ./mine.py:first"], "./out", folder=folder).save(
        folder / "recipe.yaml"
    )
    press(window, "Ctrl+Shift+O")
    give_file(window, folder / "recipe.yaml")
    page = prepare_page(window, until)
    until(lambda: f"{folder / 'mine.py'}:first" in page.outcome.message.text())
    click(page.start)
    until(lambda: dialog_of(window))
    click(dialog_of(window).dismiss)
    assert not page.busy and not ran.exists() and not cd.list_jobs()
    assert [problem.code for problem in work.forecasts(page.draft, (), [])] == [(f"{folder / 'mine.py'}:first",)]
    click(page.outcome.buttons[0])
    until(lambda: funnel(page) == [("Read", 1), ("Python", 1), ("Written", 1)])
    write(window, page, until)
    assert rows_at(folder / "out") == ROWS[:1]

    ran.unlink()
    click(window.jobs.buttons["again"])
    until(lambda: dialog_of(window))
    assert not ran.exists()
    click(dialog_of(window).yes)
    until(lambda: "Nothing to do" in window.toast.verdict.text())


RECIPE = """
sources:
  web: {url: raw/web, select: "body AS text", options: {sep: ","}, splits: false}
  code: {url: ./code, sql: "SELECT text FROM data WHERE text <> 'b'"}
steps:
  - where: "length(text) > 0\\n AND true"
  - quality: {rules: [fineweb, c4], thresholds: {}, signals: true, sources: [web]}
  - select: [text]
  - exclude: {hashes: ["a, b", "7"], key: text}
  - holdout: {sizes: {dev: 1}}
  - shuffle
output: {url: out/corpus, to: jsonl, license: mit, languages: en}
rejects: dropped
seed: 3
"""


def test_a_recipe_survives_every_form_being_opened_and_saves_as_it_was(window, tmp_path, until):
    for name, content in {"raw/web/a.csv": "body\nx\ny\n", "code/a.jsonl": '{"text":"a"}\n{"text":"b"}\n'}.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(content)
    (tmp_path / "r.yaml").write_text(RECIPE)
    window.go(work.load(str(tmp_path / "r.yaml")).location())
    page = prepare_page(window, until)
    until(lambda: not page.busy)
    assert page.outcome.funnel.stages, page.outcome.message.text()
    assert [stage.step for stage in page.outcome.funnel.stages] == [None, None, 0, 1, 2, 3, 4, 5, None]
    for card in page.editor.steps:
        click(card.opener)
    click(add_step(page, "Redact").switch)
    click(page.save)
    give_file(window, tmp_path / "elsewhere" / "r.yaml")
    until(lambda: "leaves out 1 step" in page.verdict.text())
    wanted = cd.Recipe.load(tmp_path / "r.yaml").resolved()
    assert cd.Recipe.load(tmp_path / "elsewhere" / "r.yaml").resolved() == wanted
    assert str(tmp_path) not in (tmp_path / "elsewhere" / "r.yaml").read_text()

    code, names = work.as_code(page.draft), {}
    exec(code["Python"].partition("job =")[0], names)
    assert names["recipe"] == cd.Recipe.parse(code["Recipe"]) == wanted


def test_every_option_of_the_core_is_in_reach(window, until):
    window.act("shard", Source(""))
    page = prepare_page(window, until)
    assert not page.start.isEnabled()
    click(page.editor.add_source)
    for kind in cd.step_kinds():
        card = add_step(page, step_title(kind.name))
        card.form.more.setChecked(True)
        assert list(card.form.fields) == [option.name for option in kind.options]
        assert not unnamed(card) and card.values == {}
        click(card.remove)
    of_run = {each.name for each in signature(cd.run).parameters.values() if each.kind is Parameter.KEYWORD_ONLY}
    wanted = {*of_run, *cd.Output.__struct_fields__, *signature(cd.Recipe).parameters}
    assert set(page.editor.output.fields) == wanted - {
        *["start", "url", "connection", "sources", "steps", "output", "folder", "places"]
    }
    offered = {name.removeprefix("no_") for name in page.editor.sources[1].fields}
    assert offered == {"name", *cd.Source.__struct_fields__} - {"url", "connection"}


def test_a_template_keeps_the_view_and_back_undoes_it(open_window, local, until):
    window = open_window()
    window.act("shard", Source(local.put({"a.jsonl": jsonl(ROWS)}), steps=({"where": "id < 50"},)))
    page = prepare_page(window, until)
    add_step(page, "Sample", size="10")
    choose(page.templates.menu(), "Pretraining text")
    assert [step.name for step in page.draft.steps] == ["where", *(step.name for step in TEMPLATES["Pretraining text"])]
    press(window, "Alt+Left")
    wanted = [("Read", 100), ("Where", 50), ("Sample", 10), ("Written", 10)]
    until(lambda: funnel(page) == wanted)
    window.quit()
    page = prepare_page(open_window(), until)
    until(lambda: funnel(page) == wanted)


def test_the_mouse_alone_cleans_the_sample_from_a_template(window, tmp_path, until):
    window.change("download_folder", str(tmp_path))
    window.go(cd.sample_corpus("chats"))
    until(lambda: corpus_url(window))
    click(window.browser.tab.corpus.header.buttons["shard"])
    page = prepare_page(window, until)
    menu = page.templates.menu()
    menu.popup(page.templates.pos())
    QTest.mouseClick(menu, LEFT, pos=menu.actionGeometry(menu.actions()[1]).center())
    until(lambda: len(funnel(page) or ()) == 5)
    previewed = funnel(page)[-1][1]
    write(window, page, until)
    written = cd.open(window.jobs.current.destination)
    assert written.row_count().value == previewed > 0 and "messages" in written.schema.names


def test_the_pretraining_template_counts_tokens_once_it_has_a_tokenizer(gpt2, tmp_path):
    draft = from_template("Pretraining text", Draft([{"name": "source", "url": cd.sample_corpus()}])).without()
    assert work.preview(draft, (), -1)[-1].tokens is None
    for step in draft.steps:
        step.on = True
        step.options |= {"tokenizer": str(gpt2)} if step.name == "tokenize" else {}
    draft.output = {"url": str(tmp_path / "out"), "to": "tokens"}
    stages = work.preview(draft, (), -1)
    assert [stage.step for stage in stages] == [None, *range(len(draft.steps)), None]
    assert stages[0].tokens.value > stages[-1].tokens.value > 0 and stages[-2].change == "packed"
    cd.get_job(work.start(draft, ())[0]).wait()
    assert cd.report(tmp_path / "out").tokens == pytest.approx(stages[-1].tokens.value, rel=0.01)
    assert "data_path" in loading_snippets(str(tmp_path / "out"), None)["Megatron"]


def test_a_file_in_no_split_is_named_and_the_page_settles_it(window, local, tmp_path, until):
    rows = documents(30)
    url = local.put({f"{name}.jsonl": jsonl(rows[n::3]) for n, name in enumerate(["train", "test", "extra"])})
    page = prepare(window, until, url, tmp_path / "out")
    until(lambda: "extra.jsonl" in page.summary.note.text() and "“Make every file train”" in page.verdict.text())
    click(page.start)
    until(lambda: page.start.isEnabled() and "“Make every file train”" in page.verdict.text())
    click(page.editor.sources[0].fields["no_splits"])
    until(lambda: funnel(page) == [("Read", 30), ("Written", 30)])
    write(window, page, until)
    assert cd.open(tmp_path / "out").row_count().value == 30


def test_consent_to_publish_is_for_one_place_and_is_not_saved(window, hub, hub_server, local, until):
    hub_server.storage.create(hub.repo_id)
    page = prepare(window, until, local.put({"a.jsonl": jsonl(ROWS)}), "tester/new")
    public = page.editor.output.public
    until(public.isVisible)
    click(public)
    assert "public" in page.draft.output and "public" not in Draft.at(window.browser.tab.location).output
    type_in(page.destination.address, hub.url)
    click(page.start)
    until(lambda: "“Allow a public result”" in page.verdict.text())
    assert hub.files() == {}


def test_a_destination_is_picked_on_any_store(window, s3, hub_server, local, until):
    s3.put({"deep/a.bin": b"a"})
    hub_server.storage.create("lab/old", private=True)
    window.act("upload", Source(local.put({"a.bin": b"a"})))
    dialog = dialog_of(window)
    until(dialog.destination.address.hasFocus)
    for store, path, wanted in (
        ("S3…", [s3.bucket, "corpus", "deep"], f"{s3.url}/deep/new"),
        ("Hub…", ["lab"], "hf://datasets/lab/new"),
    ):
        choose(dialog.destination.stores, store)
        picker = dialog_of(dialog)
        until(lambda picker=picker: picker.here)
        assert not picker.choose.isEnabled() and not unnamed(picker)
        for name in path:
            [item] = picker.list.findItems(name, Qt.MatchFlag.MatchExactly)
            picker.list.setCurrentItem(item)
            QTest.keyClick(picker.list, Qt.Key.Key_Return)
            until(lambda picker=picker: picker.here)
        type_in(picker.name, "new")
        click(picker.choose)
        assert dialog.request().destination == wanted


def test_org_and_name_is_on_the_hub_unless_a_local_path_has_that_name(window, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my" / "folder").mkdir(parents=True)
    window.act("upload", Source(""))
    place = dialog_of(window).destination
    for typed, meant in {"lab/x": "hf://datasets/lab/x", "./a/b": "./a/b", "my/folder": tmp_path / "my/folder"}.items():
        place.put(typed)
        assert place.get() == str(meant)


def test_the_dialogs_fit_a_small_screen_at_double_scale(window, local, until, monkeypatch):
    monkeypatch.setattr(QScreen, "availableSize", lambda _: QSize(720, 450))
    window.act("upload", Source(local.put({"a.jsonl": jsonl(ROWS)})))
    dialogs = [dialog_of(window)]
    click(dialogs[0].more)
    choose(dialogs[0].destination.stores, "S3…")
    dialogs.append(dialog_of(dialogs[0]))
    window.act("shard", Source(local.url))
    window.browser.tab.prepare.copy_as.click()
    dialogs.append(dialog_of(window.browser.tab.prepare))
    for dialog in dialogs:
        size = dialog.size().expandedTo(dialog.minimumSizeHint())
        assert size.width() <= 720 and size.height() <= 420


@pytest.mark.parametrize(
    "value",
    [{"web": 0.7, "code": 1}, {"dev": "0.5%", "test": "5,000"}, {"sep": ",", "a": None, "b": "7"}, {"n": ["a", "b"]}],
)
def test_a_mapping_reads_back_as_it_is_shown(value):
    field = Pairs()
    field.setText(spell(value))
    assert field.get() == value


def test_a_step_that_is_off_is_not_blamed_for_the_next(local):
    steps = [DraftStep("dedup", on=False), DraftStep("dedup", {"colum": "x"})]
    draft = Draft([{"name": "a", "url": local.put({"a.jsonl": jsonl(ROWS)})}], steps)
    assert work.preview(draft, (), -2).step == 1


def test_the_forecast_has_no_note_on_a_figure_that_it_lacks():
    assert "load_dataset" in cd.estimate(cd.sample_corpus(), split="train").notes[0]
    draft = Draft([{"name": "a", "url": cd.sample_corpus(), "split": "train"}])
    assert [forecast.note for forecast in work.forecasts(draft, (), [])][-1] == ""


def test_new_files_are_appended(local, tmp_path):
    draft = Draft([{"name": "a", "url": local.put({"1.jsonl": jsonl(ROWS[:60])})}], output={"url": str(tmp_path / "o")})
    cd.get_job(work.start(draft, ())[0]).wait()
    local.put({"2.jsonl": jsonl(ROWS[60:])})
    draft.output["append"] = True
    cd.get_job(work.start(draft, ())[0]).wait()
    assert rows_at(tmp_path / "o") == ROWS
