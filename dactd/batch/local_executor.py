"""Labels several files concurrently in this process, so that short files keep every core busy."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import Queue, ShutDown

from dactd.api import Labeller
from dactd.batch.file_labelling import label_file
from dactd.batch.file_result import FileResult, StreamAct
from dactd.batch.input_files import InputFile
from dactd.batch.job_settings import Mode
from dactd.batch.progress import ProgressBar

MAX_QUEUED_ACTS = 64  # per file; bounds the memory of a long file that waits for earlier ones
PENDING_FILES_PER_WORKER = 3


def _produce_acts(acts: Iterable[StreamAct], queue: Queue[StreamAct]) -> None:
    try:
        with suppress(ShutDown):  # the consumer has cancelled
            for act in acts:
                queue.put(act)
    finally:
        queue.shutdown()


def _consume_acts(queue: Queue[StreamAct], producer: Future[None]) -> Iterator[StreamAct]:
    with suppress(ShutDown):
        while True:
            yield queue.get()
    producer.result()


def label_locally(
    labeller: Labeller, input_files: Iterable[InputFile], mode: Mode, progress: ProgressBar
) -> Generator[FileResult]:
    """The results in input order. Consume each one's acts before the next, and close the generator to cancel."""
    executor = ThreadPoolExecutor(labeller.workers)
    pending: deque[tuple[FileResult, Queue[StreamAct]]] = deque()

    def drain_pending(remaining_count: int) -> Iterator[FileResult]:
        while len(pending) > remaining_count:
            yield pending[0][0]
            pending.popleft()[1].shutdown(immediate=True)

    try:
        for input_file in input_files:
            result = label_file(labeller, input_file, mode, progress.advance)
            if not result.error:
                progress.start()
            queue: Queue[StreamAct] = Queue(MAX_QUEUED_ACTS)
            pending.append((result, queue))
            result.acts = _consume_acts(queue, executor.submit(_produce_acts, result.acts, queue))
            yield from drain_pending(PENDING_FILES_PER_WORKER * labeller.workers)
        yield from drain_pending(0)
    finally:
        executor.shutdown(wait=False, cancel_futures=True)
        for _, queue in pending:
            queue.shutdown(immediate=True)  # stops its producer at the next act
