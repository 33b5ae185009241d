"""Labels a recording: each second of speech is encoded once, in windows that run on all cores."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor

import numpy as np

from dactd.audio.pcm import SAMPLE_RATE, FloatArray, trim_digital_silence
from dactd.errors import DactdError
from dactd.events import DialogueAct
from dactd.features.sentence import MAX_UTTERANCE_SECONDS
from dactd.pipeline.acts import SentenceClassifier
from dactd.pipeline.components import PipelineComponents
from dactd.recognizer.base import Recognizer
from dactd.segmenter.segment import RecognizedSegment, build_single_segment
from dactd.segmenter.splitting import select_speech, split_windows_into_sentences
from dactd.segmenter.vad import VadFrame, VoiceActivityDetector
from dactd.segmenter.windows import cut_windows


def recognize_single_utterance(samples: FloatArray, recognizer: Recognizer) -> RecognizedSegment:
    leading_count, trimmed = trim_digital_silence(samples)
    return build_single_segment(recognizer.transcribe(trimmed), trimmed, leading_count / SAMPLE_RATE)


def _join_blocks(blocks: Iterable[FloatArray]) -> FloatArray:
    collected, sample_count = [np.zeros(0, np.float32)], 0
    for block in blocks:
        collected.append(block)
        if (sample_count := sample_count + len(block)) > MAX_UTTERANCE_SECONDS * SAMPLE_RATE:
            raise DactdError(f"Over {MAX_UTTERANCE_SECONDS} s is too long for one sentence. Leave out --whole.")
    return np.concatenate(collected)


def _detect_voice(blocks: Iterable[FloatArray], detector: VoiceActivityDetector) -> Iterator[VadFrame]:
    for block in blocks:
        yield from detector.push(block)
    yield from detector.flush()


def _recognize_windows(
    blocks: Iterable[FloatArray], components: PipelineComponents, executor: Executor, max_pending: int
) -> Iterator[RecognizedSegment]:
    settings = components.segmenter_settings
    windows = cut_windows(_detect_voice(blocks, VoiceActivityDetector(settings)), settings)
    jobs = (
        (window, executor.submit(components.recognizer.transcribe, np.concatenate(window.blocks))) for window in windows
    )
    pending = deque(itertools.islice(jobs, max_pending))
    try:
        while pending:
            window, hypothesis = pending.popleft()
            pending.extend(itertools.islice(jobs, 1))
            yield window.build_segment(hypothesis.result())
    finally:
        for _, hypothesis in pending:
            hypothesis.cancel()


def label_recording(
    blocks: Iterable[FloatArray], components: PipelineComponents, executor: Executor, worker_count: int, whole: bool
) -> Iterator[DialogueAct]:
    """`executor` has `worker_count` threads for recognition. With `whole`, the recording is one sentence."""
    sentences: Iterable[RecognizedSegment]
    if whole:
        segment = executor.submit(recognize_single_utterance, _join_blocks(blocks), components.recognizer).result()
        sentences = select_speech([segment], components.endpointer)
    else:
        windows = _recognize_windows(blocks, components, executor, 2 * worker_count)
        sentences = split_windows_into_sentences(windows, components.endpointer, components.segmenter_settings)
    yield from map(SentenceClassifier(components).classify_sentence, sentences)
