"""The talking head in a real browser. Assertions on the face use its SVG geometry."""

import time
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import zmq.auth
from playwright.sync_api import expect

from dactd.avatar.expressions import load_expressions
from dactd.avatar.talking_head import serve_talking_head
from dactd.events import AudioLevel, PartialDialogueAct, Rejected, SpeechBoundary
from dactd.labels import ACTS
from tests.harness.subscribers import LISTENING, TIMEOUT_SECONDS, create_act

expect.set_options(timeout=TIMEOUT_SECONDS * 1000)

MEASURE_FACE = """() => {
  const getBox = (id) => document.getElementById(id).getBBox();
  const getMatrix = (id) => document.getElementById(id).transform.baseVal.consolidate().matrix;
  return {
    brows: getBox("brows").y, eye: getBox("eye-left").height, mouth: getBox("mouth").height,
    tilt: Math.abs(getMatrix("head").b),
    furrow: Number(document.getElementById("furrow").getAttribute("opacity")), down: getMatrix("features").f,
  };
}"""

# The canvas converts any CSS color syntax to sRGB; the formula is that of WCAG 2.
MEASURE_CONTRAST = """(elements) => elements.map((element) => {
  const context = new OffscreenCanvas(1, 1).getContext("2d");
  const paintColor = (color) => {
    context.fillStyle = color;
    context.fillRect(0, 0, 1, 1);
  };
  const readLuminance = () => {
    const [red, green, blue] = [...context.getImageData(0, 0, 1, 1).data]
      .map((byte) => byte / 255)
      .map((value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  };
  const ancestors = [];
  for (let node = element; node; node = node.parentElement) ancestors.unshift(node);
  for (const node of ancestors) paintColor(getComputedStyle(node).backgroundColor);
  const background = readLuminance();
  paintColor(getComputedStyle(element).color);
  const ratio = (readLuminance() + 0.05) / (background + 0.05);
  return [`${element.className}: ${element.textContent}`, Math.max(ratio, 1 / ratio)];
})"""
FIND_OVERFLOWING = """() => [...document.querySelectorAll(".sentence, .sentence *, #states li")]
  .filter((element) => {
    const limit = Math.min(element.parentElement.getBoundingClientRect().right, innerWidth);
    return element.getBoundingClientRect().right > limit + 0.5 || element.scrollWidth > element.clientWidth + 1;
  })
  .map((element) => element.className)"""
MEASURE_GESTURE_AMPLITUDE = """async (gesture) => {
  const animation = new (await import("./animation.js")).FaceAnimation();
  animation.playCue({ pose: {}, gestures: { [gesture]: 1 }, ease_seconds: 1, hold_seconds: 2, gesture_seconds: 1 }, 0);
  return Math.max(...Array.from({ length: 60 }, (_, index) => Math.abs(animation.computeFrame(index / 60)[gesture])));
}"""
STOPPING = replace(LISTENING, state="stopping")


def wait_for_face(page, predicate, on_poll=lambda: None):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not predicate(face := page.evaluate(MEASURE_FACE)):
        assert time.monotonic() < deadline, face
        on_poll()
    return face


@pytest.fixture
def page(browser):
    with browser.new_page(viewport={"width": 760, "height": 300}) as page:
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert not errors


@pytest.fixture
def head(service, page):
    defaults = load_expressions()
    slow_expressions = replace(defaults, motion=replace(defaults.motion, hold_seconds=600, gesture_seconds=4))
    with serve_talking_head(service.endpoint, 0, expressions=slow_expressions) as head:
        service.wait_for_subscriber()
        page.goto(head.url)
        assert head.wait_for_page(TIMEOUT_SECONDS)
        yield head


def test_each_act_renders_its_expression(service, head, page):
    neutral = page.evaluate(MEASURE_FACE)
    service.send(create_act("yes_no_question", kind=PartialDialogueAct))
    wait_for_face(page, lambda face: neutral["brows"] - 20 < face["brows"] < neutral["brows"] - 10)
    service.send(create_act("yes_no_question"))
    wait_for_face(page, lambda face: face["brows"] < neutral["brows"] - 22)
    service.send(create_act("other_question"))
    wait_for_face(page, lambda face: face["furrow"] > 0.7 and face["tilt"] > 0.09)
    service.send(create_act("order"))
    wait_for_face(page, lambda face: face["furrow"] > 0.5 and face["tilt"] < 0.03 and face["mouth"] < 3)
    service.send(create_act("statement"))
    wait_for_face(page, lambda face: face["down"] > 4)
    wait_for_face(page, lambda face: face["down"] < -2)


def test_the_face_blinks_and_the_mouth_follows_the_level(service, head, page):
    wait_for_face(page, lambda face: face["eye"] < 25)
    wait_for_face(page, lambda face: face["eye"] > 40)
    wait_for_face(page, lambda face: face["mouth"] > 25, on_poll=lambda: service.send(AudioLevel(-12)))
    assert wait_for_face(page, lambda face: face["mouth"] < 10)


def test_the_transcript_replaces_partials_and_escapes_markup(service, head, page):
    markup = "<img src=x onerror=alert(1)> & <b>tučně</b>"
    service.send(create_act(text="Kdy", kind=PartialDialogueAct))
    service.send(create_act(text="Kdy pojede", kind=PartialDialogueAct))
    expect(page.locator(".partial .text")).to_have_text(["Kdy pojede"])
    service.send(create_act("other_question", "Kdy pojede vlak?", confidence=0.87))
    service.send(create_act(text="Ehm", kind=PartialDialogueAct))
    service.send(create_act(markup, markup, markup), stream=markup)
    service.send(replace(LISTENING, state="no_input", reason=markup))
    expect(page.locator("#states")).to_have_text(f"No input · {markup}")
    service.send(SpeechBoundary("end", 3))
    expect(page.locator(".sentence .text")).to_have_text(["Kdy pojede vlak?", markup])
    expect(page.locator(".sentence .act")).to_have_text(["other question", markup])
    expect(page.locator(".confidence")).to_have_text(["87%", "94%"])
    assert page.locator("img, b").count() == 0
    resource_urls = page.evaluate("performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert {urlsplit(url).netloc for url in resource_urls} == {urlsplit(head.url).netloc}


def test_the_transcript_is_bounded_and_scrolls_to_the_newest_sentence(service, head, page):
    for index in range(210):
        service.send(create_act(text=f"Věta {index}."))
    expect(page.get_by_text("Věta 209.")).to_be_in_viewport()
    assert page.locator(".sentence").count() == 200

    page.set_viewport_size({"width": 760, "height": 200})
    service.send(create_act(text="Po zmenšení."))
    expect(page.get_by_text("Po zmenšení.")).to_be_in_viewport()

    page.get_by_text("Věta 100.").scroll_into_view_if_needed()
    for index in range(5):
        service.send(create_act(text=f"Další {index}."))
    expect(page.get_by_text("Další 4.")).to_be_attached()
    expect(page.get_by_text("Věta 100.")).to_be_in_viewport()


def test_the_page_reconnects_to_the_service_and_to_the_relay(create_publisher, page, tmp_path):
    endpoint, states = f"ipc://{tmp_path}/s", page.locator("#states")
    with serve_talking_head(endpoint, 0) as head:
        page.goto(head.url)
        expect(states).to_have_text(f"Waiting for the service at {endpoint}")
        service = create_publisher(endpoint)
        service.wait_for_subscriber()
        service.send(LISTENING)
        expect(states).to_have_text("Listening")
    expect(states).to_contain_text("Reconnecting")
    with serve_talking_head(endpoint, urlsplit(head.url).port) as head:
        assert service.wait_for_subscriber()
        assert head.wait_for_page(TIMEOUT_SECONDS)
        service.send(create_act())
        expect(page.locator(".sentence")).to_have_count(1)
        expect(page.locator("#transcript > li")).to_contain_text(["Reconnected to dactd head.", "Vlak už odjel."])


def send_indexed_sentences(service, page, indices):
    for index in indices:
        service.send(create_act(text=f"Věta {index}."))
    newest_item = page.locator(".sentence", has_text=f"Věta {indices[-1]}.")
    expect(newest_item).to_be_attached()
    return newest_item


@pytest.mark.parametrize("initial_count", [20, 200])
def test_following_resumes_after_scrolling_to_the_end_or_jumping(service, head, page, initial_count):
    jump_button = page.get_by_role("button", name="Jump to newest")
    send_indexed_sentences(service, page, range(initial_count))
    expect(jump_button).to_be_hidden()

    def scroll_near_end():
        page.locator("#scroller").evaluate("(scroller) => { scroller.scrollTop = -5; }")

    for index, return_to_end in enumerate([scroll_near_end, jump_button.click, lambda: jump_button.press("Enter")], 1):
        page.locator("#scroller").evaluate("(scroller) => { scroller.scrollTop = -600; }")
        expect(jump_button).to_be_visible()
        expect(send_indexed_sentences(service, page, [1000 * index])).not_to_be_in_viewport()
        return_to_end()
        expect(jump_button).to_be_hidden()
        newest_item = send_indexed_sentences(service, page, range(1000 * index + 1, 1000 * index + 6))
        expect(newest_item).to_be_in_viewport(ratio=1)


def test_the_waiting_page_shows_the_command_that_starts_the_service(page, tmp_path):
    endpoint = f"ipc://{tmp_path}/s"
    with serve_talking_head(endpoint, 0) as head:
        page.goto(head.url)
        expect(page.locator(".hint:visible code")).to_have_text([f"dactd --bind {endpoint}", "dactd demo --head"])
        expect(page.locator("#states li")).to_have_class("pending")


def test_a_refused_connection_names_the_access_options(create_publisher, page, tmp_path):
    public_key_path, secret_key_path = map(Path, zmq.auth.create_certificates(tmp_path, "service"))
    secret_key_path.chmod(0o600)
    service = create_publisher(key=secret_key_path, allowed=[public_key_path])
    with serve_talking_head(service.endpoint, 0) as head:
        page.goto(head.url)
        expect(page.locator("#states li.error")).to_have_text(f"Access refused by {service.endpoint}")
        expect(page.locator(".hint:visible code")).to_contain_text(["--allow-user", "--key"])


def test_a_clean_shutdown_is_shown_as_an_end(service, page):
    with serve_talking_head(service.endpoint, 0) as head:
        service.wait_for_subscriber()
        page.goto(head.url)
        assert head.wait_for_page(TIMEOUT_SECONDS)
        service.send(create_act())
        service.send(STOPPING)
        service.close()
        expect(page.locator(".hint:visible")).to_contain_text("To start the service")
        expect(page.locator("#states li")).to_have_class("ended")
    expect(page.locator(".hint:visible")).to_contain_text("The session has ended")
    expect(page.locator("#states li.ended")).to_have_text("Ended")
    expect(page.locator(".sentence")).to_be_in_viewport()


def test_a_crash_is_an_error_and_the_restart_marks_one_gap(create_publisher, service, head, page):
    for stream in ("left", "right"):
        service.send(create_act(text="Před."), stream)
    service.send(create_act(text="Přerušená", kind=PartialDialogueAct), "left")
    expect(page.locator(".partial")).to_have_count(1)
    service.close()
    expect(page.locator("#states li.error")).to_have_text(f"Waiting for the service at {service.endpoint}")
    restarted_service = create_publisher(service.endpoint)
    assert restarted_service.wait_for_subscriber()
    for stream in ("left", "right"):
        restarted_service.send(LISTENING, stream)
    restarted_service.send(create_act(text="Potom."), "left")
    expect(page.locator(".text, .notice")).to_have_text(
        ["Před.", "Před.", "The service has restarted. Sentences may be missing here.", "Potom."]
    )


def test_a_rejected_event_removes_only_the_partial_of_its_stream(service, head, page):
    for stream in ("left", "right"):
        service.send(create_act(text=stream, kind=PartialDialogueAct), stream)
    expect(page.locator(".partial .text")).to_have_text(["left", "right"])
    service.send(Rejected("dropout", 1.0, 2.5), "left")
    expect(page.locator(".text")).to_have_text(["right"])


def test_the_confidence_is_visible_at_every_viewport_width(service, head, page):
    for stream in ("default", "mikrofon" * 12):
        service.send(create_act("yes_no_question", function="apologize", confidence=1), stream)
    expect(page.locator(".sentence")).to_have_count(2)
    for width, height in [(320, 568), (375, 667), (568, 320), (736, 414), (737, 414), (844, 390), (1280, 720)]:
        page.set_viewport_size({"width": width, "height": height})
        service.send(LISTENING, "mikrofon" * 12)
        expect(page.locator("#states")).to_contain_text("mikrofon")
        expect(page.locator(".confidence").last).to_be_in_viewport(ratio=1)
        assert page.evaluate(FIND_OVERFLOWING) == [], width


@pytest.mark.parametrize("color_scheme", ["light", "dark"])
def test_all_transcript_text_has_a_contrast_of_at_least_4_5(service, head, page, color_scheme):
    page.emulate_media(color_scheme=color_scheme)
    for act in (*ACTS, "unknown", "another_unknown"):
        service.send(create_act(act), act)
        service.send(create_act(act, kind=PartialDialogueAct), act)
    expect(page.locator(".sentence")).to_have_count(12)
    elements = page.locator(".act, .speaker, .text, .function, .confidence, #states li, .hint p, code, button")
    assert [(name, ratio) for name, ratio in elements.evaluate_all(MEASURE_CONTRAST) if ratio < 4.5] == []


@pytest.mark.parametrize("gesture", ["nod", "shake"])
def test_reduced_motion_disables_gestures(head, page, gesture):
    assert page.evaluate(MEASURE_GESTURE_AMPLITUDE, gesture) > 0.5
    page.emulate_media(reduced_motion="reduce")
    assert page.evaluate(MEASURE_GESTURE_AMPLITUDE, gesture) == 0


@pytest.mark.parametrize(("stream", "label_prefix"), [("default", ""), ("left", "left · ")])
def test_services_with_the_same_stream_name_are_labelled_by_endpoint(create_publisher, page, stream, label_prefix):
    services = [create_publisher(), create_publisher()]
    expected_labels = [label_prefix + service.endpoint for service in services]
    with serve_talking_head([service.endpoint for service in services], 0) as head:
        assert all(service.wait_for_subscriber() for service in services)
        for _ in range(2):  # the second page connects after the relay has seen both runs
            page.goto(head.url)
            expect(page.locator("#states li")).to_have_count(2)
            for service in services:
                service.send(LISTENING, stream)
            for label in expected_labels:
                expect(page.locator("#states")).to_contain_text(f"{label} · Listening")
        for count, service in enumerate(services, 1):
            service.send(create_act(), stream)
            expect(page.locator(".speaker")).to_have_text(expected_labels[:count])


def test_each_speaker_keeps_a_distinct_color_and_indentation(service, head, page):
    for stream in ("left", "right", "left"):
        service.send(create_act(), stream)
    service.send(create_act(), speaker="Jana")
    speakers = page.locator(".speaker")
    expect(speakers).to_have_text(["left", "right", "left", "Jana"])
    colors = speakers.evaluate_all("(elements) => elements.map((element) => getComputedStyle(element).color)")
    offsets = [speaker.bounding_box()["x"] for speaker in speakers.all()]
    assert colors[0] == colors[2]
    assert len(set(colors)) == 3
    assert offsets[0] == offsets[2] < offsets[1]
