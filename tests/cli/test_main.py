"""Help, usage errors and runtime errors."""

import socket

import pytest

from dactd import __version__
from dactd.cli.main import COMMANDS, parse_arguments
from dactd.errors import UsageError
from dactd.service.inputs.spec import InputSpec, parse_inputs
from tests.harness.service import get_error_line


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit) as exit_info:
        parse_arguments([*command.split(), "--help"])
    usage, description, *_ = capsys.readouterr().out.split("\n\n")
    assert exit_info.value.code == 0
    assert usage.startswith(f"usage: dactd {command}") and len(description) > 20


def test_version_is_flushed_to_a_pipe(sandbox):
    result = sandbox.run_process("--version")
    assert (result.returncode, result.stdout) == (0, f"dactd {__version__}\n")


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ("lable", "Did you mean 'label'"),
        ("--imput x", "dactd --help"),
        ("--bind 5575", "tcp://127.0.0.1:5575"),
        ("mute", "--for"),
        ("status --bind ipc://absent", "unrecognized arguments"),
        ("mute --for 0", "more than 0"),
        ("mute --for nan", "such as 1.5"),
        ("replay a.wav --speed -1", "non-negative"),
        ("replay a.wav b.jsonl", "only one type"),
    ],
)
def test_a_usage_error_logs_one_line_and_exits_with_2(sandbox, arguments, hint):
    assert hint in get_error_line(sandbox.run_process(*arguments.split()), 2)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--pipeline absent.toml", "Cannot read the pipeline absent.toml"),
        ("--pipeline no_model.toml", "absent.dactd"),
        ("--recognizer-dir .", "does not hold Parakeet"),
        ("--cache empty --offline", "dactd prepare"),
    ],
)
def test_a_missing_component_logs_one_error_line(sandbox, arguments, cause):
    (sandbox.directory / "no_model.toml").write_text('[classifier]\nmodel = "absent.dactd"')
    result = sandbox.run_process(
        "demo", *arguments.split(), cwd=sandbox.directory, env={"HF_HUB_CACHE": sandbox.directory}
    )
    assert cause in get_error_line(result)


def test_a_port_in_use_logs_one_error_line(sandbox):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        line = get_error_line(sandbox.run_process("--bind", f"tcp://localhost:{listener.getsockname()[1]}"))
    assert "in use" in line and "--bind" in line


@pytest.mark.parametrize("option", ["--bind=ipc://{}", "--control={}"])
def test_a_socket_never_replaces_a_file_and_needs_a_usable_path(sandbox, option):
    (notes := sandbox.directory / "notes").write_text("mine")
    for path in (notes, sandbox.directory / "absent" / "socket", sandbox.directory / ("long" * 30)):
        assert str(path) in get_error_line(
            sandbox.run_process("--bind", sandbox.create_endpoint(), option.format(path))
        )
    assert notes.read_text() == "mine"


def test_a_name_cannot_add_lines_or_escape_codes_to_an_error(sandbox):
    assert "a b [2J" in get_error_line(sandbox.run_process("prepare", "--pipeline", "a\nb\x1b[2J"))


def test_an_input_spec_is_parsed_into_stream_device_and_channel():
    assert parse_inputs(["hw:CARD=USB,DEV=0", "dveře=USB Audio#2", "pipe=-"]) == [
        InputSpec("default", "hw:CARD=USB,DEV=0", None),
        InputSpec("dveře", "USB Audio", 2),
        InputSpec("pipe", "-", None),
    ]


@pytest.mark.parametrize("texts", [["a", "b"], ["a=-", "b=-"], ["a="], ["-#1"], [f"{n}=a" for n in range(33)]])
def test_invalid_input_specs_are_refused(texts):
    with pytest.raises(UsageError):
        parse_inputs(texts)
