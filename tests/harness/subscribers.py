"""A test driver for the service's publisher, and a real browser."""

import shutil
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from dactd.events import DialogueAct, Event, EventSequencer, Payload, StreamStatus, TimedWord, create_run_id
from dactd.labels import ACTS, DEFAULT_FUNCTIONS
from dactd.service.publisher import EventPublisher, SecuritySettings

TIMEOUT_SECONDS = 30  # only a failing test waits this long
UPDATE_INTERVAL_SECONDS = 0.005
LISTENING = StreamStatus("listening", "", 0.0, "0.1.0", "fused")


def create_act(act="statement", text="Vlak už odjel.", function=None, kind=DialogueAct, confidence=0.94) -> DialogueAct:
    probabilities = {name: confidence if name == act else (1 - confidence) / 3 for name in ACTS}
    words = [TimedWord(text.split()[0], 1.0, 1.4)]
    return kind(act, function or DEFAULT_FUNCTIONS.get(act, "inform"), confidence, probabilities, text, 1.0, 2.5, words)


class Publisher:
    """Runs an `EventPublisher`, with a thread that processes its handshakes and subscriptions."""

    def __init__(self, endpoint="tcp://127.0.0.1:*", key: Path | None = None, allowed=()) -> None:
        self._run_id, self._sequencers = create_run_id(), {}
        self._lock, self._subscriptions, self._stopped = threading.Lock(), threading.Semaphore(0), threading.Event()
        with ExitStack() as stack:
            self._publisher = stack.enter_context(EventPublisher(endpoint, SecuritySettings(key, allowed)))
            self.endpoint, self._socket = self._publisher.endpoint, self._publisher._socket
            # `subscriber_count` does not change when one subscriber replaces another, so the messages are counted.
            self._receive_frame, self._socket.recv = self._socket.recv, self._count_subscription
            thread = threading.Thread(target=self._update_subscriptions, daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(self._stopped.set)
            self.close = stack.pop_all().close

    def _count_subscription(self, *args, **kwargs):
        frame = self._receive_frame(*args, **kwargs)
        if bytes(frame).startswith(b"\x01"):
            self._subscriptions.release()
        return frame

    def _update_subscriptions(self) -> None:
        while not self._stopped.wait(UPDATE_INTERVAL_SECONDS):
            with self._lock:
                self._publisher.update_subscriptions()

    def wait_for_subscriber(self, timeout=TIMEOUT_SECONDS) -> bool:
        """Each subscription satisfies one call."""
        return self._subscriptions.acquire(timeout=timeout)

    def create_event(self, payload: Payload, stream="default") -> Event:
        """Assign sequence numbers without sending, which simulates a lost event."""
        return self._sequencers.setdefault(stream, EventSequencer(self._run_id, stream)).create_event(payload)

    def send(self, payload: Payload, stream="default", **overrides) -> Event:
        event = self.create_event(payload, stream) | overrides
        with self._lock:
            self._publisher.send(event)
        return event

    def send_frames(self, frames: list[bytes]) -> None:
        with self._lock:
            self._socket.send_multipart(frames)


@contextmanager
def launch_chromium() -> Iterator[Browser]:
    executable = shutil.which("chromium")
    assert executable, "Install chromium: the talking head is tested in a real browser."
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=executable) as browser:
        yield browser


def receive_next(client, *message_types):
    """Return the client's next message of one of `message_types`."""
    while not isinstance(message := client.receive(TIMEOUT_SECONDS), message_types):
        assert message is not None, f"no message within {TIMEOUT_SECONDS} s"
    return message
