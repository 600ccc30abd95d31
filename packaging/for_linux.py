"""The .deb, and the tarball that needs no root."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

from product import COMMAND, FILE_TYPES, HERE, ICON, NAME, ROOT, SUMMARY, VERSION, WINDOW

_DEPENDS = """
    ca-certificates fonts-dejavu-core libdbus-1-3 libegl1 libfontconfig1 libfreetype6 libgcc-s1 libgl1 libglib2.0-0
    libstdc++6 libwayland-client0 libwayland-cursor0 libx11-6 libx11-xcb1 libxcb1 libxcb-randr0 libxcb-render0
    libxcb-shape0 libxcb-shm0 libxcb-sync1 libxcb-xfixes0 libxcb-xkb1 libxkbcommon0 libxkbcommon-x11-0 libzstd1
"""
_RECOMMENDS = "fonts-noto-cjk, fonts-noto-color-emoji, fonts-noto-core, shared-mime-info, xdg-utils"

_MENU_ENTRY = f"""\
[Desktop Entry]
Type=Application
Name={NAME}
GenericName=Dataset manager
Comment={SUMMARY.rstrip(".")}
Exec={WINDOW} %F
Icon={COMMAND}
Terminal=false
Categories=Science;ArtificialIntelligence;
Keywords=dataset;corpus;parquet;jsonl;S3;Hugging Face;
MimeType={"".join(f"{kind.mime};" for kind in FILE_TYPES)}
StartupWMClass={NAME}
"""


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")


def _mime_types() -> str:
    lines = ['<?xml version="1.0"?>', '<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">']
    for kind in FILE_TYPES:
        globs = "".join(f'<glob pattern="*.{suffix}"/>' for suffix in kind.suffixes)
        lines.append(f'  <mime-type type="{kind.mime}"><comment>{kind.title}</comment>{globs}</mime-type>')
    return "\n".join([*lines, "</mime-info>", ""])


def _desktop_files(program: Path, share: Path) -> None:
    _write(share / "applications" / f"{COMMAND}.desktop", _MENU_ENTRY)
    _write(share / "icons/hicolor/scalable/apps" / f"{COMMAND}.svg", ICON.read_text("utf-8"))
    _write(share / "mime/packages" / f"{COMMAND}.xml", _mime_types())
    completion = subprocess.check_output([program / COMMAND, "--show-completion", "bash"], text=True)
    _write(share / "bash-completion/completions" / COMMAND, completion)


def _linked_copy(program: Path, target: Path) -> None:
    shutil.copytree(program, target, symlinks=True, copy_function=os.link)


def _deb(program: Path, tree: Path, out: Path) -> Path:
    architecture = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    _linked_copy(program, tree / "opt" / COMMAND)
    _desktop_files(program, tree / "usr/share")
    (tree / "usr/bin").mkdir()
    for name in (COMMAND, WINDOW):
        (tree / "usr/bin" / name).symlink_to(f"/opt/{COMMAND}/{name}")
    manual = tree / "usr/share/doc" / COMMAND
    _write(manual / "copyright", (ROOT / "LICENSE").read_text("utf-8"))
    (manual / "licences").symlink_to(f"/opt/{COMMAND}/_internal/licences")
    control = {
        "Package": COMMAND,
        "Version": VERSION,
        "Architecture": architecture,
        "Maintainer": f"The {NAME} project",
        "Section": "science",
        "Priority": "optional",
        "Installed-Size": sum(path.lstat().st_size for path in tree.rglob("*")) // 1024,
        # The bundled Python and its libraries were built against this system's C library.
        "Depends": ", ".join([f"libc6 (>= {platform.libc_ver()[1]})", *_DEPENDS.split()]),
        "Recommends": _RECOMMENDS,
        "Description": f"dataset manager for LLM corpora\n {SUMMARY}",
    }
    _write(tree / "DEBIAN/control", "".join(f"{name}: {value}\n" for name, value in control.items()))
    subprocess.run(["chmod", "-R", "u=rwX,go=rX", tree], check=True)
    deb = out / f"{COMMAND}_{VERSION}_{architecture}.deb"
    subprocess.run(["dpkg-deb", "--root-owner-group", "-Zzstd", "-z10", "--build", tree, deb], check=True)
    return deb


def _tarball(program: Path, tree: Path, out: Path) -> Path:
    _linked_copy(program, tree)
    _desktop_files(program, tree / "share")
    shutil.copy(HERE / "install.sh", tree)
    shutil.copy(ROOT / "LICENSE", tree)
    tarball = out / f"{tree.name}-linux-{platform.machine()}.tar.gz"
    subprocess.run(["tar", "--owner=0", "--group=0", "-C", tree.parent, "-czf", tarball, tree.name], check=True)
    return tarball


def package(frozen: Path, stage: Path, out: Path) -> list[Path]:
    program = frozen / COMMAND
    return [_deb(program, stage / "deb", out), _tarball(program, stage / f"{COMMAND}-{VERSION}", out)]
