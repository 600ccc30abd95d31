#!/bin/sh
# Puts this folder's programs in ~/.local/bin and the menu, for this user alone. With --uninstall, takes them out.
# The programs stay in this folder, and neither step touches settings, jobs or corpora.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
bin=$HOME/.local/bin
share=${XDG_DATA_HOME:-$HOME/.local/share}
files=$(cd "$here/share" && find . -type f)

case ${1:-} in
"")
    mkdir -p "$bin"
    for name in corpusdock corpusdock-app; do
        if [ -e "$bin/$name" ] && [ ! -L "$bin/$name" ]; then
            echo "$bin/$name belongs to another installation. Remove that one first." >&2
            exit 1
        fi
    done
    ln -sf "$here/corpusdock" "$here/corpusdock-app" "$bin"
    for file in $files; do
        install -D -m 644 "$here/share/$file" "$share/$file"
    done
    # A desktop's PATH may lack ~/.local/bin, so the entry names the program in full, quoted as its format asks.
    program=$(printf %s "$bin/corpusdock-app" | sed 's/\\/\\\\\\\\/g; s/["`$]/\\\\&/g; s/%/%%/g')
    {
        grep -v '^Exec=' "$here/share/applications/corpusdock.desktop"
        printf 'Exec="%s" %%F\n' "$program"
    } >"$share/applications/corpusdock.desktop"
    echo "Corpusdock is in the menu, and its commands are in $bin. Keep $here where it is."
    ;;
--uninstall)
    for name in corpusdock corpusdock-app; do
        if [ "$(readlink "$bin/$name")" = "$here/$name" ]; then rm "$bin/$name"; fi
    done
    for file in $files; do
        rm -f "$share/$file"
    done
    echo "Corpusdock is out of the menu. Delete $here to finish."
    ;;
*)
    echo "Usage: $0 [--uninstall]" >&2
    exit 2
    ;;
esac
if command -v update-mime-database >/dev/null; then update-mime-database "$share/mime"; fi
if command -v update-desktop-database >/dev/null; then update-desktop-database "$share/applications"; fi
