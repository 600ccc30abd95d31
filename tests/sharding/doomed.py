"""The command line, killed with signal 9 just after its job has journalled COUNT marks that match PATTERN.

Usage: doomed.py PATTERN COUNT ARGUMENT... Killing from outside would race with a quick job.
"""

import itertools
import os
import re
import runpy
import signal
import sys

from corpusdock.jobs.journal import Journal

pattern, count = sys.argv.pop(1), int(sys.argv.pop(1))
mark, seen = Journal.mark, itertools.count(1)


def fatal_mark(journal, job_id, key, name, value):
    mark(journal, job_id, key, name, value)
    if re.search(pattern, f"{key} {name}") and next(seen) == count:
        os.kill(os.getpid(), signal.SIGKILL)


Journal.mark = fatal_mark
runpy.run_module("corpusdock", run_name="__main__")
