"""Starting a copy."""

import os
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Literal, overload

import msgspec

from corpusdock.base.errors import announce
from corpusdock.base.units import Figure, parse_size
from corpusdock.disk.volumes import refuse_unless_room
from corpusdock.jobs.handle import Job
from corpusdock.jobs.status import JobStatus, Settings
from corpusdock.jobs.submit import submit
from corpusdock.stores import Place, locate
from corpusdock.transfer.choice import Choice, choose
from corpusdock.transfer.mirror import CopyChanges, changes_of, surplus
from corpusdock.transfer.notes import added_note, left_out_note
from corpusdock.transfer.plan import CopyPlan, change_marks, plan_copy, present, versions_at
from corpusdock.transfer.work import VERSIONS, untouched

Url = str | os.PathLike[str]


def _choice(origin: Place, config: str | None, split: str | None, *globs: str | Sequence[str]) -> Choice:
    include, exclude = ((given,) if isinstance(given, str) else tuple(sorted(given)) for given in globs)
    return Choice(config or origin.config, split or origin.split, include, exclude)


def copy_size(
    source: str | os.PathLike[str],
    *,
    config: str | None = None,
    split: str | None = None,
    include: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    src_connection: str | None = None,
) -> tuple[int, int, list[str]]:
    """Return the files and bytes that `copy` would take from `source`, and the names that it would leave out."""
    origin = locate(source, src_connection, must_exist=True)
    chosen = choose(origin, _choice(origin, config, split, include, exclude))
    return len(chosen.entries), sum(entry.size_bytes for entry in chosen.entries), chosen.left_out


@overload
def copy(source: Url, destination: Url, *, dry_run: Literal[True], **options: Any) -> CopyChanges: ...


@overload
def copy(source: Url, destination: Url, *, dry_run: Literal[False] = False, **options: Any) -> Job: ...


def copy(  # type: ignore[misc]
    source: str | os.PathLike[str],
    destination: str | os.PathLike[str],
    *,
    config: str | None = None,
    split: str | None = None,
    include: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    card: bool = False,
    overwrite: bool = False,
    delete: bool = False,
    dry_run: bool = False,
    confirm: Callable[[CopyChanges], object] | None = None,
    public: bool = False,
    restart: bool = False,
    ignore_space: bool = False,
    limit_rate: str | int | None = None,
    src_connection: str | None = None,
    dest_connection: str | None = None,
    start: bool = True,
) -> Job | CopyChanges:
    """Copy a file, or a folder's contents, into the folder `destination`. The same call again resumes the job.

    `config`, `split` and the globs `include` and `exclude` choose among the files. With `card`, a Hub repo's README.md
    is given the splits if the Hub would not find them. A copy that will not fit is refused, unless `ignore_space`.

    With `delete` the destination becomes a mirror: files that differ are replaced, and those that the source lacks are
    deleted. `confirm` is shown the changes first, and raises to prevent them. With `dry_run` they are only returned.

    The job runs in a process of its own, unless `start` is false: then call `job.run()` or `job.resume()`.
    """
    settings = Settings(limit_bytes_per_s=None if limit_rate is None else parse_size(limit_rate), public=public)
    origin, target = locate(source, src_connection, must_exist=True), locate(destination, dest_connection)
    choice = _choice(origin, config, split, include, exclude)
    chosen = cache(lambda: choose(origin, choice))

    overwrite = overwrite or delete
    options = {"overwrite": overwrite, "public": public, "card": card, "delete": delete}

    def changes(made: CopyPlan) -> CopyChanges:
        wanted = made.targets()
        return changes_of(target, wanted, present(target, wanted), made.surplus or [])

    def checked_plan() -> CopyPlan:
        made = plan_copy(origin, choice, chosen(), target, new_name=None, dry_run=dry_run, **options)
        announce(left_out_note(made.left_out))
        return made

    if dry_run:
        return changes(checked_plan())

    def plan() -> tuple[CopyPlan, dict[str, int]]:
        made = checked_plan()
        if made.added_bytes and not ignore_space:
            advice = "Free some space, choose another destination, or copy a part with {split} or {include}."
            refuse_unless_room({target.path: Figure.exactly(made.added_bytes)}, advice)
        if confirm:
            confirm(changes(made))
        return made, {"total_bytes": sum(entry.size_bytes for entry in made.entries), "output_bytes": made.added_bytes}

    def still_done(saved: bytes, marks: dict[str, dict[str, Any]]) -> bool:
        earlier = msgspec.json.decode(saved, type=CopyPlan)
        if (chosen().entries, change_marks(chosen())) != (earlier.entries, earlier.change_marks):
            return False
        wanted = earlier.targets()
        if delete and surplus(choice, chosen(), target, wanted, card=card):
            return False
        return bool(versions_at(target, wanted) == marks[""][VERSIONS])

    def resuming(saved: bytes) -> None:
        earlier = msgspec.json.decode(saved, type=CopyPlan)
        planned = {entry.path for entry in earlier.entries}
        added = [chosen().root.relative(entry) for entry in chosen().entries if entry.path not in planned]
        announce([*left_out_note(earlier.left_out), *added_note(added)])
        if confirm:
            confirm(changes(earlier))

    return submit(
        JobStatus(
            kind="copy",
            src_connection=src_connection,
            dest_connection=dest_connection,
            source=origin.url,
            destination=target.url,
            destination_key=target.key,
            settings=settings,
        ),
        [origin.key, target.key, choice, overwrite, card, *["delete"] * delete],
        plan,
        still_done=still_done,
        untouched=untouched,
        resuming=resuming,
        restart=restart,
        start=start,
    )
