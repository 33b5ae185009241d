"""Static checks of the unit files, without a running systemd."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from dactd.cli.main import parse_arguments

UNIT_DIRECTORY = Path(__file__).parents[1] / "systemd"


def read_setting(name, key):
    return re.search(rf"^{key}=(.*)$", (UNIT_DIRECTORY / name).read_text(), re.MULTILINE)[1]


def run_systemd_analyze(*arguments):
    return subprocess.run(["systemd-analyze", *map(str, arguments)], capture_output=True, text=True)


@pytest.mark.parametrize(("name", "scope"), [("dactd.service", "--user"), ("dactd@.service", "--system")])
def test_a_unit_passes_verify(tmp_path, monkeypatch, name, scope):
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    program = read_setting(name, "ExecStart").split()[0]  # `verify` requires it to exist
    (tmp_path / name).write_text((UNIT_DIRECTORY / name).read_text().replace(program, sys.executable))
    result = run_systemd_analyze("verify", scope, "--recursive-errors=no", "--man=no", tmp_path / name)
    assert result.returncode == 0 and name not in result.stderr, result.stderr


def test_the_system_unit_is_sandboxed_but_can_record():
    result = run_systemd_analyze("security", "--offline=true", "--threshold=30", UNIT_DIRECTORY / "dactd@.service")
    assert result.returncode == 0, result.stdout + result.stderr
    forbidden_pattern = r"^(MemoryDenyWriteExecute|PrivateDevices|PrivateNetwork|PrivateUsers|DynamicUser|ProcSubset)="
    assert not re.search(forbidden_pattern, (UNIT_DIRECTORY / "dactd@.service").read_text(), re.MULTILINE)
    assert read_setting("dactd@.service", "DeviceAllow") == "char-alsa rw"
    assert all("modprobe@snd.service" in read_setting("dactd@.service", key).split() for key in ("Wants", "After"))


@pytest.mark.parametrize("name", ["dactd.service", "dactd@.service"])
def test_a_unit_with_the_example_options_is_an_offline_and_silent_service(name):
    command = read_setting(name, "ExecStart").replace("$DACTD_OPTIONS", read_setting("example.conf", "DACTD_OPTIONS"))
    args = parse_arguments(shlex.split(command)[1:])
    assert (args.offline, args.print, args.insecure, args.input) == (True, False, False, ["default"])
    assert args.allow_group == (["dactd"] if name == "dactd@.service" else [])


def test_the_install_commands_use_the_python_version_of_the_project():
    version = (UNIT_DIRECTORY.parent / ".python-version").read_text().strip()
    assert set(re.findall(r"python(\S*) -m venv", (UNIT_DIRECTORY.parent / "docs" / "service.md").read_text())) == {
        version
    }
