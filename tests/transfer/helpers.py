import random

import corpusdock as cd
from corpusdock.jobs.journal import Journal

MIB = 1 << 20


def noise(size_bytes, seed=0):
    return random.Random(seed).randbytes(size_bytes)


def copy(source, destination, **options):
    return cd.copy(source, destination, start=False, **options).run()


def saved_parts():
    """Return how many parts the newest job has recorded."""
    marks = [Journal().marks(job.id) for job in cd.list_jobs()[-1:]]
    return sum(name.startswith("part/") for job in marks for task in job.values() for name in task)


def leftovers(home):
    """Return what should be gone from our own folders once every job has ended."""
    patterns = ("state/uploads/*", "scratch/*", "state/*/*.log")
    locks = [path for path in home.glob("state/*/locks/*") if path.stem not in ("gate", "migration")]
    return [*locks, *(path for pattern in patterns for path in home.glob(pattern))]
