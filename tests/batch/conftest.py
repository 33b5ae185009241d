from tests.harness.command import command, label  # noqa: F401
