"""A new step, format or store needs a trial in the installers' smoke check. This says so without a build."""

from importlib import import_module

from corpusdock.formats.registry import input_formats, output_formats
from corpusdock.steps.registry import STEPS
from corpusdock.stores.registry import all_services
from tests.packaging.helpers import ROOT


def test_every_step_format_and_store_has_a_trial(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "packaging")
    untried = import_module("smoke").untried
    stores = [service.name for service in all_services()]
    assert untried({"steps": STEPS, "read": input_formats(), "written": output_formats(), "stores": stores}) == []
    assert untried({"steps": [*STEPS, "new"]}) == ["steps: new"]
