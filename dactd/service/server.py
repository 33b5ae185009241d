"""The service's main loop. It owns the socket, assigns sequence numbers, and starts and stops the other threads."""

import functools
import math
import queue
import signal
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Protocol

from dactd.events import Event, EventSequencer, Payload, create_run_id
from dactd.pipeline.components import PipelineComponents
from dactd.service.publisher import EventPublisher
from dactd.service.stream import AudioStream
from dactd.service.systemd import SystemdNotifier
from dactd.settings import Settings

TICK_SECONDS = 0.1
STATUS_INTERVAL_SECONDS = 1.0
MAX_OUTBOX_SIZE = 100
SHUTDOWN_TIMEOUT_SECONDS = 1.2  # for the sentence in progress; the whole exit must take under 2 s
SUBSCRIPTION_DELAY_SECONDS = 0.1  # a subscriber's topics arrive one by one


class EventSink(Protocol):
    """Receives every event, and must never block."""

    subscribed_types: frozenset[str]  # keys of OPTIONAL_TOPICS

    def write_event(self, event: Event) -> None: ...


class ShutdownFlag:
    """Turns SIGINT, SIGTERM and SIGHUP into a flag, so that the service stops between two events."""

    def __init__(self) -> None:
        self.is_set = False
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, self.set)
        if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as `nohup` leaves it
            signal.signal(signal.SIGHUP, self.set)

    def set(self, *_: object) -> None:
        self.is_set = True


def run_in_background[T](function: Callable[[], T]) -> Future[T]:
    """Call `function` on a daemon thread, which never blocks the exit."""
    future: Future[T] = Future()

    def resolve_future() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=resolve_future, daemon=True).start()
    return future


class Service:
    def __init__(self, publisher: EventPublisher, shutdown: ShutdownFlag, sink: EventSink | None = None) -> None:
        self._publisher, self._shutdown, self._sink = publisher, shutdown, sink
        # Not SimpleQueue, whose `get` waits forever if a signal is handled just after its timeout.
        self._outbox: queue.Queue[tuple[str, Payload | Event]] = queue.Queue()
        self._get_sequencer = functools.cache(functools.partial(EventSequencer, create_run_id()))
        self._next_status_time = 0.0
        self._notifier = SystemdNotifier()
        self.streams: dict[str, AudioStream] = {}

    def add_stream(self, name: str, settings: Settings) -> AudioStream:
        self.streams[name] = AudioStream(name, settings, functools.partial(self.emit_event, name), self._is_subscribed)
        return self.streams[name]

    def emit_event(self, stream: str, payload: Payload | Event) -> None:
        """Thread-safe."""
        self._outbox.put((stream, payload))

    def wait_for_outbox(self) -> None:
        """Backpressure for inputs: block while the main loop is behind."""
        while self._outbox.qsize() > MAX_OUTBOX_SIZE:
            time.sleep(0.001)

    def _is_subscribed(self, event_type: str) -> bool:
        return event_type in self._publisher.subscribed_types or bool(
            self._sink and event_type in self._sink.subscribed_types
        )

    def run[T](
        self,
        load_components: Callable[[], PipelineComponents] | None,
        inputs: Sequence[Callable[[], T]],
        min_subscribers: int = 0,
    ) -> list[T]:
        """Serve until all `inputs` have returned or a shutdown is requested. Return the is_done inputs' results."""
        workers = self._start_workers(load_components, min_subscribers) if load_components else []
        self._wait_for_subscribers(min_subscribers)
        is_failed = True
        try:
            input_tasks = self._run_inputs(inputs, workers)
            is_failed = False
        finally:
            self._shut_down(workers, is_failed)
        for worker in filter(Future.done, workers):
            worker.result()
        return [task.result() for task in input_tasks if task.done()]

    def _start_workers(
        self, load_components: Callable[[], PipelineComponents], min_subscribers: int
    ) -> list[Future[None]]:
        """Load the models while publishing the status, then start a worker for each stream."""
        if not self._serve_until_done([loading := run_in_background(load_components)]):
            return []
        streams = self.streams.values()
        workers = [run_in_background(functools.partial(stream.worker.run, loading.result())) for stream in streams]
        for stream in streams:
            stream.set_input_state("starting", "waiting for subscribers" if min_subscribers else "opening the input")
        return workers

    def _wait_for_subscribers(self, min_subscribers: int) -> None:
        while self._publisher.subscriber_count < min_subscribers and not self._shutdown.is_set:
            self._run_tick(TICK_SECONDS / 5)
        if min_subscribers and not self._shutdown.is_set:
            time.sleep(SUBSCRIPTION_DELAY_SECONDS)

    def _run_inputs[T](self, inputs: Sequence[Callable[[], T]], workers: Sequence[Future[None]]) -> list[Future[T]]:
        if self._shutdown.is_set:
            return []
        self._run_tick(0)
        tasks = [run_in_background(read_input) for read_input in inputs]
        self._serve_until_done(tasks, workers)
        return tasks

    def _shut_down(self, workers: Sequence[Future[None]], is_failed: bool) -> None:
        """Send the remaining events. A failure or a shutdown request limits the wait for the workers."""
        self._notifier.report_stopping()
        for stream in self.streams.values():
            stream.close()
        deadline = math.inf
        while not all(worker.done() for worker in workers) and (now := time.monotonic()) < deadline:
            if is_failed or self._shutdown.is_set:
                deadline = min(deadline, now + SHUTDOWN_TIMEOUT_SECONDS)
            self._run_tick(TICK_SECONDS / 5)
        # `stopping` is the last event, so that a subscriber can disconnect on receiving it.
        for stream in self.streams.values():
            stream.publish_stopping()
        self._drain_outbox()

    def _serve_until_done[T](self, tasks: Sequence[Future[T]], workers: Sequence[Future[None]] = ()) -> bool:
        """Return False on a shutdown request. An exception in `tasks` or `workers` propagates."""
        futures: list[Future[T] | Future[None]] = [*tasks, *workers]
        while not self._shutdown.is_set:
            is_done = all(task.done() for task in tasks)
            for future in futures:
                if future.done():
                    future.result()
            if is_done:
                return True
            self._run_tick(TICK_SECONDS)
        return False

    def _run_tick(self, timeout: float) -> None:
        self._publisher.update_subscriptions()
        now = time.monotonic()
        if is_status_due := now >= self._next_status_time:
            self._next_status_time = now + STATUS_INTERVAL_SECONDS
        streams = self.streams.values()
        self._notifier.report_progress(
            is_started=all(stream.get_status().state != "starting" for stream in streams),
            heartbeat=min((stream.worker.heartbeat for stream in streams), default=now),
        )
        for stream in streams:
            stream.publish_status(force=is_status_due)
        try:
            self._send_event(*self._outbox.get(timeout=timeout))
        except queue.Empty:
            return
        self._drain_outbox()

    def _drain_outbox(self) -> None:
        for _ in range(self._outbox.qsize()):
            self._send_event(*self._outbox.get())

    def _send_event(self, stream: str, payload: Payload | Event) -> None:
        event = self._get_sequencer(stream).create_event(payload)
        self._publisher.send(event)
        if self._sink:
            self._sink.write_event(event)
