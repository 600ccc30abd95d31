"""What a copy tells the user about its files."""

from corpusdock.base.messages import Message
from corpusdock.base.units import format_size, plural, some_of
from corpusdock.stores import Entry


def left_out_note(names: list[str]) -> list[str]:
    return [f"Left out as hidden, or linked from outside the source: {some_of(names)}."] if names else []


def added_note(names: list[str]) -> list[str]:
    return [f"Added since the job began, and not copied: {some_of(names)}."] if names else []


def copied_notes(entries: list[Entry], *, unchecked: int, identical: int, kept: list[str]) -> list[str]:
    notes = [f"Copied {plural(len(entries), 'file')}, {format_size(sum(entry.size_bytes for entry in entries))}."]
    if unchecked:
        notes.append(f"The store has no checksum for {plural(unchecked, 'file')}: size and version were checked.")
    if identical:
        notes.append(f"Skipped {plural(identical, 'file')} already there and identical.")
    if kept:
        notes.append(Message(f"Kept the repo's own {some_of(kept)};", "{overwrite} replaces it."))
    return notes
