"""dactd installed outside the checkout. Its dependencies come from the test environment."""

import shutil
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

from dactd.labels import ACTS
from tests.harness.schema_assertions import assert_matches_schema
from tests.harness.service import parse_json_lines

ROOT = Path(__file__).parents[1]
WHEEL_DIRECTORIES = {"dactd": "dactd", "assets": "dactd/assets", "pipelines": "dactd/pipelines"}
PIP = (sys.executable, "-m", "pip", "--quiet")
OFFLINE_OPTIONS = ("--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir")


def run_command(*command, **options):
    subprocess.run(list(map(str, command)), check=True, **options)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A Git repository with a copy of the working tree, because a build writes into its source directory."""
    source = tmp_path_factory.mktemp("source")
    for name in WHEEL_DIRECTORIES:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    git = "git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "core.compression=0"
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "All"]):
        run_command(*git, *arguments, cwd=source)
    return source


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    wheel_directory = tmp_path_factory.mktemp("wheel")
    run_command(*PIP, "wheel", *OFFLINE_OPTIONS, "--wheel-dir", wheel_directory, source)
    return next(wheel_directory.iterdir())


def test_the_wheel_contains_every_module_and_asset(source, wheel):
    expected = {
        f"{target}/{path.relative_to(source / name)}"
        for name, target in WHEEL_DIRECTORIES.items()
        for path in (source / name).rglob("*")
        if path.is_file()
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_installed_demo_shows_all_four_acts(sandbox, source, wheel, origin):
    venv.create(venv_directory := sandbox.create_path())
    sandbox.environment.pop("PYTHONPATH", None)
    site_packages, python = next(venv_directory.glob("lib/*/site-packages")), venv_directory / "bin" / "python"
    # Plain paths: the test environment's .pth files, which point to the checkout, are not processed.
    dependency_paths = [path for path in sys.path if path.endswith("site-packages")]
    (site_packages / "dependencies.pth").write_text("\n".join(dependency_paths))
    requirement = wheel if origin == "wheel" else f"git+{source.as_uri()}"
    pip_arguments = *PIP[1:], "install", *OFFLINE_OPTIONS, "--ignore-installed", requirement
    run_command(python, *pip_arguments, env=sandbox.environment, cwd=venv_directory)
    import_result = sandbox.run_process(
        "-c", "import dactd.assets; print(dactd.assets.__file__)", program=[python], cwd=venv_directory
    )
    assert import_result.stdout.startswith(str(site_packages))

    result = sandbox.run_process("demo", "--speed", 0, program=[venv_directory / "bin" / "dactd"], cwd=venv_directory)
    assert (result.returncode, result.stderr) == (0, "")
    assert_matches_schema(events := parse_json_lines(result.stdout))
    assert {event["act"] for event in events if event["type"] == "act"} == set(ACTS)
