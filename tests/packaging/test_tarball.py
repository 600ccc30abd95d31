import os
import re
import sys
import tomllib

import pytest
from distributed import LocalCluster
from packaging.utils import canonicalize_name

import corpusdock as cd
from corpusdock.stores.registry import all_services
from tests.packaging.helpers import ROOT, built, main_job, run, smoke
from tests.support.corpora import documents, jsonl, parquet_rows

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def folder(installing, tmp_path_factory):
    parent = tmp_path_factory.mktemp("unpacked here")
    run("tar", "-xf", built(".tar.gz"), "-C", parent)
    return next(parent.iterdir())


def test_runs_where_it_is_unpacked(folder, s3, hub, tmp_path):
    smoke(folder)
    main_job(folder / "corpusdock", s3, hub, tmp_path)


@pytest.mark.parametrize("store", [service.name for service in all_services()])
def test_reads_and_writes_every_store(folder, store, request, tmp_path):
    """Each store has a fixture of its name, which gives a place on a server of that kind."""
    site, rows = request.getfixturevalue(store), documents(200)
    url = site.put({"in/a.jsonl.gz": jsonl(rows, "gzip")})
    run(folder / "corpusdock", "export", f"{url}/in/a.jsonl.gz", tmp_path / "a.parquet")
    assert parquet_rows({"data/train-0.parquet": (tmp_path / "a.parquet").read_bytes()}) == rows
    if store != "web":
        run(folder / "corpusdock", "shard", tmp_path / "a.parquet", f"{url}/out")
        written = {name.removeprefix("out/"): data for name, data in site.files().items() if name.startswith("out/")}
        assert parquet_rows(written) == rows


def test_manages_files_on_s3(folder, s3):
    url = s3.put({"a/one.txt": b"1", "b/two.txt": b"2"})
    run(folder / "corpusdock", "mv", f"{url}/a", f"{url}/c")
    run(folder / "corpusdock", "rm", f"{url}/b", "--recursive", "--yes")
    assert s3.files() == {"c/one.txt": b"1"}


def test_tokenises_on_a_cluster(folder, local, gpt2, tmp_path):
    url = local.put({"a.jsonl": jsonl(documents(100))})
    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        options = ("--to", "tokens", "--tokenizer", gpt2, "--cluster", cluster.scheduler_address)
        run(folder / "corpusdock", "shard", url, tmp_path / "out", *options)
    assert cd.verify(tmp_path / "out").rows == 100


def test_joins_the_menu_and_leaves_it(folder, tmp_path):
    home = tmp_path / "a $home"
    env = {"PATH": os.environ["PATH"], "HOME": str(home)}
    run(folder / "install.sh", env=env)
    assert cd.__version__ in run(home / ".local/bin/corpusdock-app", "--version").stdout
    entry = home / ".local/share/applications/corpusdock.desktop"
    run("desktop-file-validate", entry)
    run(folder / "install.sh", "--uninstall", env=env)
    assert not entry.exists()
    assert not list((home / ".local/bin").iterdir())


@pytest.mark.parametrize("users_own", [None, "/opt/mine"])
def test_other_programs_do_not_get_the_bundled_libraries(folder, s3, tmp_path, users_own):
    helper, seen = tmp_path / "credentials.py", tmp_path / "seen"
    helper.write_text(f"import os; open({str(seen)!r}, 'w').write(str(os.environ.get('LD_LIBRARY_PATH')))")
    (tmp_path / "config").write_text(f"[default]\ncredential_process = {sys.executable} {helper}\n")
    env = {name: value for name, value in os.environ.items() if "ACCESS_KEY" not in name and name != "LD_LIBRARY_PATH"}
    env |= {"AWS_CONFIG_FILE": str(tmp_path / "config")} | ({"LD_LIBRARY_PATH": users_own} if users_own else {})
    run(folder / "corpusdock", "ls", s3.url, env=env, status=1)
    assert seen.read_text() == str(users_own)


def test_has_licence_texts_and_nothing_that_is_only_gpl(folder):
    texts = {path.stem.lower() for path in (folder / "_internal/licences").iterdir()}
    assert {"lgpl-3.0", "python", "pyarrow", "grpcio", "azure-core", "pynacl", "libsqlite3-0"} <= texts
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = [line for name, lines in project["optional-dependencies"].items() if name != "dev" for line in lines]
    required = {re.split(r"[^\w.-]", line)[0] for line in [*project["dependencies"], *extras] if ";" not in line}
    index = (folder / "_internal/licences/README.txt").read_text("utf-8").partition("----------\n")[2]
    listed = {canonicalize_name(line.split()[0]) for line in index.splitlines()}
    assert set(map(canonicalize_name, required)) - listed == {"datasets"}
    assert (folder / "_internal/paramiko/client.py").is_file()
    gpl = ("readline", "gdbm", "virtualkeyboard", "lottie", "qt6quick", "compositor", "qt6charts", "qt6graphs")
    assert not [path for path in folder.rglob("*.so*") if any(word in path.name.lower() for word in gpl)]
