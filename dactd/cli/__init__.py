"""The command line. A command has a docstring, `add_arguments(parser)` and `run(args) -> exit status`."""
