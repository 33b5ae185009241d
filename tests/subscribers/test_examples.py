import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from dactd.avatar.talking_head import serve_talking_head
from tests.harness.subscribers import TIMEOUT_SECONDS, create_act

EXAMPLES = Path(__file__).parents[2] / "examples"
OPEN_EVENT_SOURCE = """(url) => new Promise((resolve) => {
  const events = new EventSource(url);
  events.onopen = events.onerror = ({ type }) => resolve(type);
})"""


def expect_state(page, expected_text):
    expect(page.get_by_role("status")).to_contain_text(expected_text, timeout=TIMEOUT_SECONDS * 1000)


@pytest.mark.parametrize(
    ("script", "first_line"), [("plain_pyzmq.py", "order Stůj!\n"), ("questions.py", "other_question Proč?\n")]
)
def test_example_scripts_print_acts(python, service, script, first_line):
    example = python(EXAMPLES / script, service.endpoint)
    service.wait_for_subscriber()
    service.send(create_act("order", "Stůj!"))
    service.send(create_act("other_question", "Proč?"))
    assert example.stdout.readline() == first_line


def test_the_web_page_reads_events_only_from_an_allowed_origin(python, service, browser):
    site = python("-u", "-m", "http.server", "-b", "127.0.0.1", "-d", EXAMPLES, 0)
    port = re.search(r"port (\d+)", site.stdout.readline())[1]
    with (
        serve_talking_head(service.endpoint, 0, allowed_origins=[f"http://localhost:{port}"]) as head,
        browser.new_page() as page,
    ):
        service.wait_for_subscriber()
        path = f"{port}/web_page.html?port={urlsplit(head.url).port}"
        page.goto(f"http://127.0.0.1:{path}")
        assert page.evaluate(OPEN_EVENT_SOURCE, f"{head.url}events") == "error"
        assert not head.wait_for_page(0)
        expect_state(
            page, f"Not connected. Run: dactd head --port {urlsplit(head.url).port} --allow-origin http://127."
        )

        page.goto(f"http://localhost:{path}")
        assert head.wait_for_page(TIMEOUT_SECONDS)
        service.send(create_act("order", "<b>Stůj!</b>"))
        assert page.locator("li").text_content() == "order: <b>Stůj!</b>"
        expect_state(page, f"Service at {service.endpoint}: connected")
        service.close()
        expect_state(page, f"Service at {service.endpoint}: disconnected")
