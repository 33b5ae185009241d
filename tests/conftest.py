import subprocess
import sys
from contextlib import ExitStack

import pytest

from dactd.api import Labeller
from tests.harness.service import Sandbox


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _convert_skip_to_failure((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _convert_skip_to_failure((yield))


def _convert_skip_to_failure(report):
    if report.skipped:
        report.outcome, report.longrepr = "failed", f"Skipped tests count as failures: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def labeller():
    """The default pipeline with the real recognizer, loaded once."""
    return Labeller()


@pytest.fixture
def python():
    """Starts Python processes, and kills those that outlive the test."""
    with ExitStack() as stack:

        def start_python(*arguments, **options):
            options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
            process = stack.enter_context(subprocess.Popen([sys.executable, *map(str, arguments)], **options))
            stack.callback(process.kill)
            return process

        yield start_python


@pytest.fixture
def dactd(python):
    return lambda *arguments, **options: python("-m", "dactd", *arguments, **options)


@pytest.fixture
def sandbox():
    with Sandbox() as sandbox:
        yield sandbox


@pytest.fixture(scope="module")
def shared_sandbox():
    with Sandbox() as sandbox:
        yield sandbox
