"""Numbers and times as people read them."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    whole = max(round(seconds), 1)
    if whole < 90:
        return f"{whole} s"
    hours, minutes = divmod(round(whole / 60), 60)
    return f"{hours // 24} days" if hours >= 72 else f"{hours} h {minutes} min" if hours else f"{minutes} min"
