"""Run the standard benchmarks, and write their tables into docs/benchmarks.md. Leave the machine alone meanwhile.

python -m benchmarks [SECTION...]

A section that fails keeps its old table. Each module also runs alone, with more parts and other sizes: see its --help.
"""

import argparse
import subprocess
import sys
import time

from benchmarks.page import PAGE, with_section

SECTIONS = {
    "ordinary": ["ordinary"],
    "convert": [
        "convert jsonl:parquet --kinds documents,short,chat --sizes 1GB --runs 1",
        "convert parquet:mds parquet:webdataset --kinds documents --sizes 1GB --runs 1",
    ],
    "features": ["features"],
    "first_rows": ["first_rows first deep peers --store s3", "first_rows peers --store hub"],
    "skipping": ["skipping --size 1GB"],
    "recipes": ["recipes build preview --size 500MB", "updates append --size 1GB"],
    "transfer": ["transfer large small"],
    "stream": ["stream local --readers corpusdock litdata webdataset datasets --workers 0"],
    "window": ["window start scrolling gallery clicking funnel sharding --size 1GB"],
}


def printed_by(command):
    module, *arguments = command.split()
    lines = []
    with subprocess.Popen(
        [sys.executable, "-m", f"benchmarks.{module}", *arguments], stdout=subprocess.PIPE, encoding="utf-8"
    ) as process:
        for line in process.stdout:
            print(line, end="", flush=True)
            lines.append(line)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return "".join(lines).strip() + "\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", help=", ".join(SECTIONS))
    names, failed = parser.parse_args().sections or list(SECTIONS), []
    if unknown := set(names) - set(SECTIONS):
        parser.error(f"there is no section {', '.join(unknown)}")
    for name in names:
        started = time.monotonic()
        try:
            printed = "\n".join(map(printed_by, SECTIONS[name]))
        except subprocess.CalledProcessError:
            failed.append(name)
        else:
            PAGE.write_text(with_section(PAGE.read_text("utf-8"), name, printed), "utf-8")
        print(f"\n{name} took {time.monotonic() - started:.0f} s.\n", flush=True)
    sys.exit(f"These did not finish: {', '.join(failed)}." if failed else 0)


if __name__ == "__main__":
    main()
