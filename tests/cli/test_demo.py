"""The demo in a checkout. tests/test_packaging.py runs it installed."""

import re
import signal
import urllib.request

from tests.harness.service import TIMEOUT_SECONDS, parse_json_lines


def test_the_head_receives_the_acts_and_sigint_removes_the_temporary_files(sandbox):
    (temporary_directory := sandbox.create_path()).mkdir()
    process = sandbox.start_process("demo", "--head", env={"TMPDIR": temporary_directory})
    url = re.search(r"http://\S+", process.stderr.readline().decode())[0]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"{url.rstrip('/')}/events", timeout=TIMEOUT_SECONDS) as response:
        assert any(b'"act.' in line for line in response)
    process.send_signal(signal.SIGINT)
    result = sandbox.wait_for_process(process)
    assert result.returncode == 0 and "Traceback" not in result.stderr
    assert any(event["type"] == "act" for event in parse_json_lines(result.stdout))
    assert not any(temporary_directory.iterdir())
