"""The `estimate` and `clean` commands."""

from dataclasses import asdict
from typing import Any

import click

import corpusdock as cd
from corpusdock.base.units import plural
from corpusdock.cli import options as opt
from corpusdock.cli.output import say, say_json, say_table, warn
from corpusdock.cli.shard import shard_options


def _size(name: str, figure: cd.Figure) -> tuple[str, str, str]:
    return (
        name,
        figure.as_size(),
        "exact" if figure.exact else " to ".join(map(cd.format_size, (figure.low, figure.high))),
    )


def _count(name: str, figure: cd.Figure) -> tuple[str, str, str]:
    return name, figure.as_count(), "exact" if figure.exact else f"{figure.low:,} to {figure.high:,}"


def _parts(way: "cd.Way") -> str:
    return " + ".join(f"{p.name.lower()} {cd.format_size(p.size_bytes.value)}" for p in way.parts if p.size_bytes.value)


@click.command()
@opt.url_or_recipe
@shard_options
@click.option("--dest", type=opt.ADDRESS, metavar="URL", help="Where the shards would go; here by default.")
@opt.dest_connection
@opt.json
def estimate(url: str, json: bool, **options: Any) -> None:
    """Say how much disk a corpus or a recipe needs, before any download."""
    import humanize

    found = cd.estimate(url, **options)
    if json:
        ways = [{**asdict(way), "size_bytes": way.size_bytes} for way in found.ways]
        say_json(
            {**asdict(found), "ways": ways, "volumes": found.volumes, "fits": found.fits, "verdict": found.verdict}
        )
        return
    say_table(
        [
            _size("Download", found.download_bytes),
            _count("Rows", found.rows),
            _size("As Arrow", found.expanded_bytes),
            *([_count("Tokens", found.tokens)] if found.tokens else []),
            _size(found.ways[-1].title.replace("Shard to", "As"), found.output_bytes),
            _count("Shards", found.shards),
            _size("Disk at the peak", found.peak_bytes),
            ("Time", humanize.naturaldelta(max(found.seconds, 1)), "rough"),
        ]
    )
    say()
    ways_table = [(way.title, way.size_bytes.as_size(), way.verdict, _parts(way)) for way in found.ways]
    say_table([("Way", "Disk", "Verdict", "Parts"), *ways_table], right=[1])
    say()
    say(f"The shard job {'is tight' if found.verdict == 'tight' else found.verdict}.")
    for volume in found.volumes:
        say(volume.summary)
    if found.summary not in [volume.summary for volume in found.volumes]:
        say(found.summary)
    for line in ["These would fit:", *(f"  {text}" for text in found.alternatives)] if found.alternatives else ():
        say(line)
    refusal = [f"The shard job would be refused. {found.refusal}"] if found.refusal else []
    for line in (
        "",
        *found.notes,
        *refusal,
        f"Recommended format: {found.recommendation.format}. {found.recommendation.reason}",
    ):
        say(line)


@click.command()
@click.option("--dry-run", is_flag=True, help="Say what would be freed, and free nothing.")
@opt.json
def clean(dry_run: bool, json: bool) -> None:
    """Free our cache, orphaned scratch space and abandoned uploads. Nothing that a job still needs is touched."""
    done, left = cd.clean(dry_run=dry_run), cd.storage()
    for problem in done.problems:
        warn(problem)
    if json:
        say_json({**asdict(done), "freed_bytes": done.freed_bytes, "hugging_face_bytes": left.hugging_face_bytes})
        return
    say(f"{'Would free' if dry_run else 'Freed'} {cd.format_size(done.freed_bytes)}.")
    kept_bytes = left.scratch_bytes - left.orphaned_bytes
    say_table(
        [
            ("Cache", cd.format_size(done.cache_bytes), left.cache_folder),
            ("Orphaned scratch", cd.format_size(done.scratch_bytes), left.scratch_folder),
            ("Abandoned uploads", plural(done.jobs, "job"), ""),
            ("Kept for unfinished work", cd.format_size(kept_bytes), ""),
            ("Hugging Face cache, untouched", cd.format_size(left.hugging_face_bytes), left.hugging_face_folder),
        ],
        right=[1],
    )
