"""Fixtures for the tests of subscribers and of avatars."""

from contextlib import ExitStack, closing

import pytest

from tests.harness.osc_receiver import OscReceiver
from tests.harness.subscribers import Publisher, launch_chromium


@pytest.fixture
def create_publisher():
    """A factory of publishers that are closed after the test."""
    with ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(closing(Publisher(*args, **options)))


@pytest.fixture
def service(create_publisher):
    return create_publisher()


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as browser:
        yield browser


@pytest.fixture
def renderer():
    with OscReceiver() as renderer:
        yield renderer
