"""Concurrency, backpressure and cancellation, with a stub in place of the labeller."""

import itertools
import threading
from contextlib import closing
from types import SimpleNamespace

import pytest
import soundfile

from dactd.audio.pcm import SAMPLE_RATE
from dactd.batch.input_files import stat_input_file
from dactd.batch.local_executor import MAX_QUEUED_ACTS, label_locally
from dactd.errors import DactdError
from tests.harness.audio_fixtures import make_silence

TIMEOUT_SECONDS = 60
ACT = SimpleNamespace(start=0.0, end=0.5)


@pytest.fixture
def input_files(tmp_path):
    paths = [tmp_path / f"{index}.wav" for index in range(10)]
    for index, path in enumerate(paths):
        soundfile.write(path, make_silence(index + 1), SAMPLE_RATE)
    return [stat_input_file(str(path)) for path in paths]


def start_job(label_blocks, input_files, on_progress=lambda _: None):
    labeller = SimpleNamespace(workers=2, components=None, label_blocks=label_blocks)
    progress = SimpleNamespace(start=lambda: None, advance=on_progress)
    return closing(label_locally(labeller, input_files, "sentences", progress))


def test_files_run_concurrently_and_results_are_in_input_order(input_files):
    barrier, increments = threading.Barrier(2, timeout=TIMEOUT_SECONDS), []

    def label_blocks(blocks, _):
        list(blocks)
        barrier.wait()
        yield ACT

    with start_job(label_blocks, input_files, increments.append) as results:
        summaries = [(len(list(result.acts)), result.seconds) for result in results]
    assert summaries == [(1, index + 1) for index in range(10)]
    assert sum(increments) == pytest.approx(sum(input_file.size_bytes for input_file in input_files))


def test_an_infinite_file_streams_through_a_bounded_queue_and_stops_on_close(input_files):
    counter, has_stopped = itertools.count(), threading.Event()

    def label_blocks(*_):
        try:
            yield from (ACT for _ in counter)
        finally:
            has_stopped.set()

    with start_job(label_blocks, input_files[:1]) as results:
        assert next(next(results).acts)[1] is ACT
    assert has_stopped.wait(TIMEOUT_SECONDS)
    assert next(counter) <= MAX_QUEUED_ACTS + 2


def test_errors_name_the_file_once(input_files):
    def label_blocks(blocks, _):
        list(blocks)
        raise DactdError("Too long.")

    def corrupt_and_label(blocks, whole):
        input_files[0].path.write_text("no audio")
        return label_blocks(blocks, whole)

    for function, reason in ((label_blocks, ": Too long."), (corrupt_and_label, " is not audio")):
        with start_job(function, input_files[:1]) as results, pytest.raises(DactdError) as error:
            next(results).to_transcript()
        assert str(error.value).startswith(input_files[0].name + reason)


def test_an_unexpected_exception_reaches_the_consumer(input_files):
    with start_job(lambda *_: 1 / 0, input_files) as results, pytest.raises(ZeroDivisionError):
        list(next(results).acts)
