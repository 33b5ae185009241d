from tests.harness.subscriber_fixtures import browser, create_publisher, renderer, service  # noqa: F401
