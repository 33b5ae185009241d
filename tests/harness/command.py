"""Runs commands in the test process, so that they share one loaded recognizer."""

import json
import shutil
from dataclasses import dataclass

import pytest

from dactd.api import Labeller
from dactd.cli import main
from tests.harness.audio_fixtures import CLIPS


@dataclass
class CommandResult:
    status: int
    output: bytes
    log: str

    @property
    def events(self):
        return read_events(self.output)


def read_events(lines):
    return list(map(json.loads, lines.splitlines()))


def copy_clip(act, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copyfile(CLIPS[act], path)


@pytest.fixture
def command(monkeypatch, capsysbinary, caplog, tmp_path):
    """Runs a command line in `tmp_path`."""
    monkeypatch.chdir(tmp_path)
    caplog.set_level("INFO", "dactd")

    def run_command(*arguments):
        caplog.clear()
        status = main.run_command(list(map(str, arguments)))
        return CommandResult(status, capsysbinary.readouterr().out, "\n".join(caplog.messages))

    return run_command


@pytest.fixture
def label(command, labeller, monkeypatch):
    """Runs `dactd label`, with the session's labeller if the settings are the default ones."""

    def get_labeller(settings, *arguments):
        return labeller if settings == labeller.settings else Labeller(settings, *arguments)

    monkeypatch.setattr("dactd.batch.job_settings.Labeller", get_labeller)
    return lambda *arguments: command("label", *arguments)
