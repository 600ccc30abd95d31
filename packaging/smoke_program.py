"""Running the installed program, away from the user's own settings, logins and servers."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from product import COMMAND

PATIENCE_S = 300
_LOGINS = ("AWS_", "AZURE_", "GOOGLE_", "GCE_", "HF_", "SSH_")


def endpoints(url: str) -> dict[str, str]:
    """Return the variables that make `url` every cloud's server."""
    return {
        "AWS_ENDPOINT_URL": url,
        "HF_ENDPOINT": url,
        "STORAGE_EMULATOR_HOST": url,
        "AZURE_STORAGE_CONNECTION_STRING": f"AccountName=smoke;AccountKey=c21va2U=;BlobEndpoint={url}/smoke",
    }


class Installed:
    def __init__(self, programs: Path, work: Path) -> None:
        self.programs, self.work = programs, work
        self.home = work / "home"
        self._env = {
            **{name: value for name, value in os.environ.items() if not name.startswith(_LOGINS)},
            **endpoints("http://127.0.0.1:9"),
            **dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "HF_TOKEN"), "smoke"),
            **dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"), os.devnull),
            **dict.fromkeys(("AWS_EC2_METADATA_DISABLED", "NO_GCE_CHECK"), "true"),
            "HF_HOME": str(work / "huggingface"),
            "CORPUSDOCK_HOME": str(self.home),
        }

    def start(
        self, program: str, *arguments: str, env: Mapping[str, str] | None = None, **streams: int
    ) -> subprocess.Popen[bytes]:
        command = [self.programs / program, *arguments]
        return subprocess.Popen(command, cwd=self.work, env={**self._env, **(env or {})}, **streams)

    def ask(self, *arguments: str) -> list[Any]:
        """Run a command that has to succeed, and return the lines of JSON that it prints."""
        print(COMMAND, *map(ascii, arguments), flush=True)
        process = self.start(COMMAND, *arguments, "--json", stdout=subprocess.PIPE)
        output = process.communicate(timeout=PATIENCE_S)[0]
        assert process.returncode == 0, f"It ended with status {process.returncode}."
        return [json.loads(line) for line in output.splitlines()]

    def refusal(self, *arguments: str) -> str:
        """Run a command that has to fail, and return its message on one line."""
        print(COMMAND, *map(ascii, arguments), flush=True)
        process = self.start(COMMAND, *arguments, stderr=subprocess.PIPE)
        message = " ".join(process.communicate(timeout=PATIENCE_S)[1].decode().split())
        assert process.returncode and "Traceback" not in message, message
        return message

    def write(self, name: str, content: str | bytes) -> str:
        path = self.work / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name


def jsonl(rows: Iterable[Mapping[str, Any]]) -> bytes:
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()


def wait_for(condition: Callable[[], object], process: subprocess.Popen[bytes]) -> None:
    """Wait until `condition` holds, and then kill the process."""
    deadline = time.monotonic() + PATIENCE_S
    try:
        while True:
            ended = process.poll() is not None
            if condition():
                return
            assert not ended, f"{process.args} ended with status {process.returncode}."
            assert time.monotonic() < deadline, f"{process.args} got nowhere."
            time.sleep(0.01)
    finally:
        process.kill()
        process.wait()
