"""The steps after which a corpus cannot be appended to."""

from corpusdock.sharding.options import ShardOptions
from corpusdock.steps.base import Step
from corpusdock.steps.holdout import Holdout
from corpusdock.steps.quota import Quota


def obstacle(step: Step) -> str | None:
    """Say why a step rules out an append, if it does."""
    if isinstance(step.as_run(), Quota):
        return "it shares out a total among all the rows, so new ones would change which old ones stay"
    if isinstance(step, Holdout) and step.stratify is not None:
        return "with strata, a new row could be held out though an old one with its key is trained on"
    return None


def allows_appends(options: ShardOptions) -> bool:
    return not any(map(obstacle, options.all_steps))
