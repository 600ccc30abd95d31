"""A minimal Debian system in a folder. It needs root, debootstrap and unshare."""

import json
import os
import platform
import shutil
from pathlib import Path

from tests.packaging.helpers import run

USER = 1000


class DebianRoot:
    def __init__(self, folder):
        self.folder = folder
        release = platform.freedesktop_os_release()["VERSION_CODENAME"]
        mirrors = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", f"Codename: {release}")
        run("debootstrap", "--variant=minbase", release, folder, mirrors.stdout.split()[0])
        shutil.copyfile("/etc/hosts", folder / "etc/hosts")
        (folder / "etc/dpkg/dpkg.cfg.d/quick").write_text("force-unsafe-io\n")
        self.as_root("useradd", "--create-home", "--uid", USER, "researcher")
        self.home = folder / "home/researcher"

    def _enter(self):
        # /proc is mounted in the command's own namespace and goes with it, so the folder is always safe to delete.
        return ["unshare", f"--root={self.folder}", "--mount-proc"]

    def as_root(self, *command, **options):
        proxies = {name: value for name, value in os.environ.items() if name.lower().endswith("_proxy")}
        env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "DEBIAN_FRONTEND": "noninteractive", **proxies}
        return run(*self._enter(), *command, env=env, **options)

    def install(self, deb):
        shutil.copyfile(deb, self.folder / "tmp/corpusdock.deb")
        self.as_root("apt-get", "update")
        self.as_root("apt-get", "install", "-y", "--no-install-recommends", "/tmp/corpusdock.deb")

    def ask(self, *arguments):
        return [json.loads(line) for line in run(*self.as_user("corpusdock", *arguments, "--json")).stdout.splitlines()]

    def as_user(self, *command):
        """Return a command line that runs `command` as an ordinary user, who has only the tests' endpoints and keys."""
        kept = [f"{name}={value}" for name, value in os.environ.items() if name.startswith(("AWS_", "HF_ENDPOINT"))]
        home = Path("/", self.home.relative_to(self.folder))
        user = [f"--setuid={USER}", f"--setgid={USER}", f"--wd={home}"]
        return [*self._enter(), *user, "env", "-i", "PATH=/usr/bin", f"HOME={home}", *kept, *map(str, command)]
