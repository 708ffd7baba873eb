"""A program that was written against a release finds everything that it used."""

from pathlib import Path

import pytest
from django.utils.module_loading import import_string

from tests.releases import surface
from tests.releases.surface import NEEDS

SURFACES = sorted(Path(surface.__file__).parent.glob("*/surface.txt"))

# It still does for a key that is granted `local`. A client that sent it would fail with other keys.
DROPPED_ON_PURPOSE = {"schema PruneRequest.namespace defaults to local"}


def breaks(then, now):
    gone = {line for line in then - now - DROPPED_ON_PURPOSE if not line.startswith(NEEDS)}
    demands = {line for line in now - then if line.startswith(NEEDS)}
    return sorted(gone | {d for d in demands if d.removeprefix(NEEDS).rpartition(":")[0] in then})


@pytest.mark.parametrize("file", SURFACES, ids=lambda file: file.parent.name)
def test_no_released_route_field_tool_flag_or_setting_is_gone(file):
    assert breaks(set(file.read_text().splitlines()), set(surface.lines())) == []


def test_a_lost_name_and_a_new_demand_are_noticed():
    assert SURFACES
    then = {"setting server.port", "tool recall"}
    now = {"tool recall", "needs tool recall: limit", "tool new", "needs tool new: query"}
    assert breaks(then, now) == ["needs tool recall: limit", "setting server.port"]


@pytest.mark.parametrize("path", ["tasks.schedules.tick", "tasks.execution.execute"])
def test_the_paths_that_stored_schedules_and_queued_runs_name_can_be_called(path):
    assert callable(import_string(path))
