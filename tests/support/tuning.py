"""Small campaigns for the tests of tuning."""

import fcntl
import json
import os
import resource
import shutil
from functools import partial

from sild.flight.aircraft import SHIPPED_AIRCRAFT
from sild.studies.campaign.run import run_campaign
from sild.studies.drha.fit import fit
from sild.workers import Workers
from tests.support.commands import run_sild

IN_PROCESS = Workers(1)
_RANGES = {"altitude_ft": [30_000, 34_000], "weight_lb": [120_000, 140_000], "speed_kt": [240, 280]}


def write_definition(directory, ranges=None, **settings):
    """Write a campaign definition. The repr of these values is valid TOML once colons become equals signs."""
    settings = {"flights": 8, "duration_s": 10, **settings}
    lines = [f"{key} = {value!r}" for key, value in settings.items()]
    lines += ["[ranges]", *(f"{key} = {value!r}" for key, value in (_RANGES | (ranges or {})).items())]
    (directory / "definition.toml").write_text("\n".join(lines).replace(":", " ="))
    return directory / "definition.toml"


def write_unstable_aircraft(directory):
    """Copy the 737-800 with a pitch gain at which it oscillates, and return the copy's path."""
    copy = shutil.copytree(SHIPPED_AIRCRAFT / "b738", directory / "unstable")
    profile = (copy / "profile.toml").read_text()
    (copy / "profile.toml").write_text(f"{profile}\n[loops]\nelevator_per_deg = 3.0\n")
    return str(copy)


def limit_file_size(max_bytes):
    """Return a `preexec_fn` after which a write past `max_bytes` fails, as it does on a full disk."""
    return partial(resource.setrlimit, resource.RLIMIT_FSIZE, (max_bytes, max_bytes))


def build_once(tmp_path_factory, name, write_files):
    """Return a directory that `write_files` fills once in a test session, whichever worker asks first."""
    base = tmp_path_factory.getbasetemp()
    directory = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    with directory.with_suffix(".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not directory.with_suffix(".done").exists():
            write_files(directory)
            directory.with_suffix(".done").touch()
    return directory


def get_tiny_campaign(tmp_path_factory):
    """Return the directory and the fit of the shipped `tiny` campaign. Do not modify them."""

    def write_files(directory):
        run_campaign("tiny", directory, workers=IN_PROCESS)
        fit([directory], directory / "model.json")

    directory = build_once(tmp_path_factory, "tiny-campaign", write_files)
    return directory, json.loads((directory / "model.json").read_text())


def copy_tiny_tuning(tmp_path_factory, destination):
    """Copy the output of `sild tune tiny` to `destination`, and return its result."""

    def write_files(directory):
        shutil.copytree(get_tiny_campaign(tmp_path_factory)[0], directory, dirs_exist_ok=True)
        run_sild("tune", "tiny", "--out", directory, "--workers", 1)

    shutil.copytree(build_once(tmp_path_factory, "tiny-tuning", write_files), destination)
    return json.loads((destination / "tune.json").read_text())
