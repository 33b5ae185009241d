"""Measures the client's import time, and the latency from publishing an event to its paint in the browser.

Run from the repository root: python -m benchmarks.subscribers
"""

import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import time

import zmq
from playwright.sync_api import sync_playwright

from dactd.events import AudioLevel, DialogueAct, Event, EventSequencer, Payload, StreamStatus, create_run_id, to_frames
from dactd.labels import ACTS, DEFAULT_FUNCTIONS

IMPORT_COUNT, SENTENCE_COUNT = 15, 100
IMPORT_SCRIPT = "import time; start = time.perf_counter(); from dactd import Client; print(time.perf_counter() - start)"
# The Element Timing API reports when a marked element was first presented.
PAINT_OBSERVER_SCRIPT = """() => {
  window.paintTimes = {};
  new MutationObserver(() => {
    const text = document.querySelector(".sentence:last-child .text");
    text.setAttribute("elementtiming", text.textContent);
  }).observe(document.getElementById("transcript"), { childList: true });
  new PerformanceObserver((list) => {
    for (const { identifier, renderTime } of list.getEntries()) {
      paintTimes[identifier] = (performance.timeOrigin + renderTime) / 1000;
    }
  }).observe({ type: "element" });
}"""


def measure_import_seconds() -> list[float]:
    return [float(subprocess.check_output([sys.executable, "-c", IMPORT_SCRIPT])) for _ in range(IMPORT_COUNT)]


def build_act(index: int) -> DialogueAct:
    act = ACTS[index % len(ACTS)]
    probabilities = dict.fromkeys(ACTS, 0.02) | {act: 0.94}
    return DialogueAct(act, DEFAULT_FUNCTIONS[act], 0.94, probabilities, f"Tohle je věta číslo {index}.", 1.0, 2.5, [])


def measure_paint_seconds(socket: zmq.Socket, url: str) -> list[float]:
    sequencer = EventSequencer(create_run_id())

    def publish_event(payload: Payload) -> Event:
        event = sequencer.create_event(payload)
        socket.send_multipart(to_frames(event))
        return event

    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.goto(url)
        page.get_by_text("Connected").wait_for()
        page.evaluate(PAINT_OBSERVER_SCRIPT)
        sent_events = []
        for index in range(SENTENCE_COUNT):
            publish_event(StreamStatus("listening", "", 0.0, "0.1.0", "fused"))
            for _ in range(5):  # keep the mouth animating, as during speech
                publish_event(AudioLevel(random.uniform(-50, -15)))
                time.sleep(random.uniform(0.04, 0.06))
            sent_events.append(publish_event(build_act(index)))
        time.sleep(1)
        paint_times = page.evaluate("paintTimes")
    return [paint_times[event["text"]] - event["time"] for event in sent_events]


def print_percentiles(name: str, seconds: list[float]) -> None:
    median, p95 = statistics.median(seconds), statistics.quantiles(seconds, n=20, method="inclusive")[-1]
    print(f"{name}: median {median * 1000:.0f} ms, 95% {p95 * 1000:.0f} ms, max {max(seconds) * 1000:.0f} ms")


def main() -> None:
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    print_percentiles("import of the client", measure_import_seconds())
    with zmq.Context() as context, context.socket(zmq.PUB) as socket:
        socket.bind("tcp://127.0.0.1:*")
        command = [sys.executable, "-m", "dactd", "head", "--port", "0", "--connect", socket.last_endpoint.decode()]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as web_server:
            try:
                url = re.search(r"http\S+", web_server.stderr.readline())[0]
                print_percentiles("publication to paint", measure_paint_seconds(socket, url))
            finally:
                web_server.terminate()


if __name__ == "__main__":
    main()
