"""The `doctor` command."""

import pyarrow as pa

from tests.support.commands import corpusdock, json_output


def test_names_credentials_without_showing_them(home, tmp_path, monkeypatch):
    (tmp_path / "aws").write_text("[default]\naws_access_key_id = hush1\naws_secret_access_key = hush2\n")
    (tmp_path / "token").write_text("hf_hush3")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "aws"))
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "HF_TOKEN"):
        monkeypatch.setenv(name, "hush4")
    (report,) = json_output("doctor")
    assert report["versions"]["pyarrow"] == pa.__version__
    assert report["folders"]["scratch"]["path"] == str(home / "scratch")
    assert report["folders"]["scratch"]["free_bytes"] > 0
    assert report["services"]["s3"]["credentials"] == ["AWS_ACCESS_KEY_ID", "keys in the AWS profile default"]
    assert report["services"]["hub"]["credentials"] == ["HF_TOKEN", f"the login in {tmp_path / 'token'}"]
    assert "hush" not in str(report) + corpusdock("doctor").stdout


def test_reports_problems_and_carries_on(home, monkeypatch):
    (home / "cache").touch()
    monkeypatch.setenv("AWS_PROFILE", "absent")
    monkeypatch.setenv("HF_ENDPOINT", "http://me:hush@127.0.0.1:9")
    result = corpusdock("doctor", status=1)
    assert str(home / "scratch") in result.stdout
    assert all(cause in result.stderr for cause in (str(home / "cache"), "'absent'", "password"))
    assert "hush" not in result.stdout + result.stderr
