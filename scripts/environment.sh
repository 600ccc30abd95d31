# Sourced by the other scripts: makes .venv from the pinned versions, and sees to Qt's system libraries.
ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
VENV=$ROOT/.venv

QT_PACKAGES=(
    libegl1 libgl1 libglib2.0-0 libdbus-1-3 libfontconfig1 libfreetype6 libx11-6 libx11-xcb1 libxkbcommon0
    libxkbcommon-x11-0 libxcb1 libxcb-{cursor0,icccm4,image0,keysyms1,randr0,render0,render-util0}
    libxcb-{shape0,shm0,sync1,util1,xfixes0,xkb1} fonts-dejavu-core fonts-noto-cjk fonts-noto-color-emoji
)

# Installs the Debian packages that are missing, or prints the command that does.
system_packages() {
    command -v dpkg-query >/dev/null || return 0
    local provided missing=() name
    provided=" $(dpkg-query -W -f '${db:Status-Abbrev} ${Package} ${Provides}\n' | grep '^ii' | tr ',\n' '  ') "
    for name in "$@"; do
        [[ $provided == *" $name "* ]] || missing+=("$name")
    done
    ((${#missing[@]})) || return 0
    if [[ $(id -u) == 0 ]]; then
        apt-get update -qq >&2
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
    else
        echo "Some system packages are missing. To install them: sudo apt-get install ${missing[*]}" >&2
    fi
}

# Installs the project with the given extras, unless nothing has changed since the last time.
python_environment() {
    local stamp=$VENV/installed-$1 wanted
    wanted=$(cat "$ROOT/pyproject.toml" "$ROOT/constraints.txt" | cksum)$ROOT
    [[ -f $stamp && $(<"$stamp") == "$wanted" ]] && return 0
    if [[ ! -x $VENV/bin/python ]]; then
        python3 -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Corpusdock needs Python 3.11 or later.")'
        python3 -m venv "$VENV"
    fi
    echo "Installing into $VENV" >&2
    [[ -x $VENV/bin/uv ]] || "$VENV/bin/python" -m pip install -q -c "$ROOT/constraints.txt" uv >&2
    (cd "$ROOT" && "$VENV/bin/uv" pip install -q --compile-bytecode -p "$VENV" -c constraints.txt -e ".[$1]") >&2
    "$VENV/bin/python" -m compileall -q "$ROOT/core" "$ROOT/app" >&2
    echo "$wanted" >"$stamp"
}
