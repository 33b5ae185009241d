"""Baseline services: a turn detector, the standard ONNX export, sentences by punctuation, and acts by rule.

They read PCM from standard input and publish dactd events. `timer` ends a turn after 0.5 s of silence by webrtcvad.
`pipecat` uses that library's defaults: Silero VAD with 0.2 s of silence, then Smart Turn v3.2, or 3 s of silence.
It needs the `benchmarks` extra, and `pip install --no-deps pipecat-ai==1.15.0`.
"""

import argparse
import asyncio
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import webrtcvad

from benchmarks.baselines import WINDOW_SECONDS, BaselineOnnxRecognizer
from corpus.recipe.data.text_corpus import tokenize_lowercase
from corpus.recipe.data.weak_labels import infer_act_letters
from dactd.audio.pcm import FRAME_SAMPLES, FRAME_SECONDS, SAMPLE_RATE, FloatArray, from_pcm
from dactd.events import DialogueAct, EventSequencer, StreamStatus, TimedWord, create_run_id
from dactd.features.czech import ImperativeLexicon
from dactd.labels import ACT_LETTERS
from dactd.recognizer.base import Hypothesis
from dactd.service.publisher import EventPublisher
from dactd.utils.filesystem import get_asset_path

FRAME_BYTES = 2 * FRAME_SAMPLES
TIMER_SILENCE_FRAMES = 25
POST_ROLL_FRAMES = 15
MAX_TURN_FRAMES = round(WINDOW_SECONDS / FRAME_SECONDS)
SENTENCE_FINAL_MARKS = (".", "?", "!")


class TimerTurnDetector:
    pre_roll_frames = 15

    def __init__(self) -> None:
        self._vad, self._silence_frame_count = webrtcvad.Vad(3), 0

    def push_frame(self, frame: bytes) -> tuple[bool, bool]:
        """Whether `frame` is speech, and whether it ends a turn."""
        is_speech = self._vad.is_speech(frame, SAMPLE_RATE)
        self._silence_frame_count = 0 if is_speech else self._silence_frame_count + 1
        return is_speech, self._silence_frame_count >= TIMER_SILENCE_FRAMES


class PipecatTurnDetector:
    """Needs real-time input, since Smart Turn selects its audio by arrival time."""

    pre_roll_frames = 35  # Smart Turn's 0.5 s, and the 0.2 s that confirm speech

    def __init__(self) -> None:
        from loguru import logger

        logger.disable("pipecat")
        from pipecat.audio.turn.smart_turn.local_smart_turn_v3 import LocalSmartTurnAnalyzerV3
        from pipecat.audio.vad.silero import SileroVADAnalyzer

        self._vad, self._smart_turn = SileroVADAnalyzer(), LocalSmartTurnAnalyzerV3()
        self._vad.set_sample_rate(SAMPLE_RATE)
        self._smart_turn.set_sample_rate(SAMPLE_RATE)
        self._smart_turn.update_vad_start_secs(self._vad.params.start_secs)
        self._runner, self._is_speech = asyncio.Runner(), False

    def push_frame(self, frame: bytes) -> tuple[bool, bool]:
        was_speech = self._is_speech
        self._is_speech = self._runner.run(self._vad.analyze_audio(frame)).name in ("SPEAKING", "STOPPING")
        state = self._smart_turn.append_audio(frame, self._is_speech)
        if was_speech and not self._is_speech:
            state, _ = self._runner.run(self._smart_turn.analyze_end_of_turn())
        return self._is_speech, state.name == "COMPLETE"


DETECTORS = {"timer": TimerTurnDetector, "pipecat": PipecatTurnDetector}


def read_frames(read_bytes: Callable[[int], bytes]) -> Iterator[bytes]:
    while len(frame := read_bytes(FRAME_BYTES)) == FRAME_BYTES:
        yield frame


def segment_turns(
    frames: Iterable[bytes], detector: TimerTurnDetector | PipecatTurnDetector
) -> Iterator[tuple[float, FloatArray]]:
    """Each turn's start time and audio."""
    buffer, start_index, speech_length = [], 0, 0

    def build_turn() -> tuple[float, FloatArray]:
        return start_index * FRAME_SECONDS, from_pcm(b"".join(buffer[: speech_length + POST_ROLL_FRAMES]))

    for frame in frames:
        buffer.append(frame)
        is_speech, is_turn_end = detector.push_frame(frame)
        speech_length = len(buffer) if is_speech else speech_length
        if speech_length and (is_turn_end or len(buffer) >= MAX_TURN_FRAMES):
            yield build_turn()
            discarded_count, speech_length = min(speech_length + POST_ROLL_FRAMES, len(buffer)), 0
        else:
            discarded_count = 0 if speech_length else max(len(buffer) - detector.pre_roll_frames, 0)
        del buffer[:discarded_count]
        start_index += discarded_count
    if speech_length:
        yield build_turn()


def label_sentences(hypothesis: Hypothesis, offset: float, imperatives: ImperativeLexicon) -> Iterator[DialogueAct]:
    start_index = 0
    for end_index, last_word in enumerate(hypothesis.words, 1):
        if last_word.mark.endswith(SENTENCE_FINAL_MARKS) or end_index == len(hypothesis.words):
            sentence, start_index = Hypothesis(hypothesis.words[start_index:end_index]), end_index
            if tokenize_lowercase(sentence.text):
                words = [TimedWord(word.word, offset + word.start, offset + word.end) for word in sentence.words]
                act = ACT_LETTERS[infer_act_letters(sentence.text, imperatives)[0]]
                yield DialogueAct(act, "", 1, {}, sentence.text, words[0].start, words[-1].end, words)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.baseline_service", description=__doc__)
    parser.add_argument("system", choices=DETECTORS)
    parser.add_argument("encoder_path", type=Path, help="the standard ONNX export")
    parser.add_argument("--bind", required=True, metavar="ENDPOINT")
    args = parser.parse_args()
    detector, recognizer = DETECTORS[args.system](), BaselineOnnxRecognizer(args.encoder_path)
    imperatives = ImperativeLexicon(get_asset_path("imperatives.tsv").read_text("utf-8"))
    recognizer.transcribe(from_pcm(bytes(range(256)) * 250))  # warm-up
    sequencer = EventSequencer(create_run_id())

    def publish_turn(start: float, samples: FloatArray) -> None:
        for act in label_sentences(recognizer.transcribe(samples), start, imperatives):
            publisher.send(sequencer.create_event(act))

    # Recognition has its own thread, so that it never delays the turn detector.
    with EventPublisher(args.bind) as publisher, ThreadPoolExecutor(1) as executor:
        while not publisher.subscriber_count:
            publisher.update_subscriptions()
        publisher.send(sequencer.create_event(StreamStatus("listening", "", 0, "", args.system)))
        turns = segment_turns(read_frames(sys.stdin.buffer.read), detector)
        for future in [executor.submit(publish_turn, *turn) for turn in turns]:
            future.result()


if __name__ == "__main__":
    main()
