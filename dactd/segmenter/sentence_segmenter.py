"""Decodes speech while it is spoken, and emits each sentence once its end is certain."""

import enum
import math
from dataclasses import dataclass

from dactd.audio.pcm import FRAME_SECONDS, SAMPLE_RATE
from dactd.events import SpeechBoundary
from dactd.recognizer.base import Recognizer
from dactd.segmenter.endpointer import Endpointer
from dactd.segmenter.schedule import PAUSE_PASS_FRAMES, DecodingSchedule
from dactd.segmenter.segment import RecognizedSegment
from dactd.segmenter.splitting import select_speech, split_sentences
from dactd.segmenter.utterance import UtteranceBuffer
from dactd.segmenter.vad import CONFIRMING_FRAMES, VadFrame
from dactd.settings import SegmenterSettings

MIN_VOICE_FRAMES = 4
ONSET_TIMEOUT_FRAMES = 18
EMISSION_DELAY_SECONDS = 0.25  # the decoder may not have emitted a word that began this recently
DUPLICATE_WORD_SECONDS = 0.3  # the decoder can emit a sentence's last word again in its reverberation
WORDLESS_CONTEXT_SECONDS = 2.0  # kept of sound without words, since the recognizer may still find some in it

type SegmenterEvent = SpeechBoundary | RecognizedSegment


class State(enum.Enum):
    IDLE = enum.auto()  # no utterance
    ONSET = enum.auto()  # voice that may be a click
    SPEECH = enum.auto()  # voice that the latest pass has not decoded
    PAUSE = enum.auto()  # all voice is decoded, and the endpoint timeout is running
    BETWEEN_SENTENCES = enum.auto()  # all words are emitted; the recognizer keeps them as context


def get_max_pause_frames(settings: SegmenterSettings) -> int:
    """After this much silence a segmenter is idle, and further silence changes nothing."""
    return max(math.ceil(settings.max_pause / FRAME_SECONDS), ONSET_TIMEOUT_FRAMES)


@dataclass(frozen=True)
class _PendingSentence:
    segment: RecognizedSegment
    timeout: float


class SentenceSegmenter:
    def __init__(self, settings: SegmenterSettings, recognizer: Recognizer, endpointer: Endpointer) -> None:
        self._settings, self._recognizer, self._endpointer = settings, recognizer, endpointer
        self.state = State.IDLE
        self._silence_frame_count = self._voice_frame_count = 0
        self._voice_start = self._voice_end = 0.0  # of the speech that is not emitted yet
        self._partial: RecognizedSegment | None = None
        self._last_word, self._last_word_end = "", 0.0  # of the latest sentence that a timeout ended

    @property
    def voice_span(self) -> tuple[float, float] | None:
        """The start and end of the speech that is not emitted yet, in seconds of the stream."""
        is_speaking = self.state in (State.SPEECH, State.PAUSE)
        return (round(self._voice_start, 3), round(max(self._voice_end, self._voice_start), 3)) if is_speaking else None

    @property
    def pause_seconds(self) -> float:
        return self._silence_frame_count * FRAME_SECONDS + 1e-6

    def push(self, frame: VadFrame) -> list[SegmenterEvent]:
        self._silence_frame_count = frame.silence_frame_count
        if self.state is State.IDLE:
            if frame.silence_frame_count:
                return []
            self._open_utterance(frame)
        self._stream.push(self._buffer.append(frame))
        is_pass_due = self._schedule.advance(frame.silence_frame_count)
        if not frame.silence_frame_count:
            self._voice_end = (frame.index + 1) * FRAME_SECONDS
        if self.state in (State.ONSET, State.BETWEEN_SENTENCES):
            events = self._detect_onset(frame)
        else:
            self.state = self.state if frame.silence_frame_count else State.SPEECH
            events = self._decode() if is_pass_due else []
            if self.state is State.PAUSE and self.would_end_within(0):
                events += self._end_sentence()
        if frame.silence_frame_count >= get_max_pause_frames(self._settings):
            events += self.flush()
        return events

    def would_end_within(self, seconds: float) -> bool:
        """Whether a pause is in progress that would end the sentence if it lasted `seconds` longer."""
        return self.state is State.PAUSE and self.pause_seconds + seconds >= self._pending.timeout

    def pop_partial(self) -> RecognizedSegment | None:
        """The sentence in progress, if a pass has found words in it since the last call."""
        partial, self._partial = self._partial, None
        return partial if partial and partial.hypothesis.words else None

    def flush(self) -> list[SegmenterEvent]:
        """Ends the sentence and the utterance, as at the end of the input."""
        events = self._decode(is_final=True) if self.state is State.SPEECH else []
        if self.state is State.PAUSE:
            events += self._end_sentence()
        self.state = State.IDLE
        return events

    def discard_utterance(self) -> list[SpeechBoundary]:
        span, self.state, self._partial = self.voice_span, State.IDLE, None
        return [SpeechBoundary("end", span[1])] if span else []

    def _open_utterance(self, frame: VadFrame) -> None:
        self._buffer, self._schedule = UtteranceBuffer(frame), DecodingSchedule()
        self._stream = self._recognizer.open_stream()
        for block in self._buffer.blocks:
            self._stream.push(block)
        self.state, self._voice_frame_count = State.ONSET, 0

    def _detect_onset(self, frame: VadFrame) -> list[SegmenterEvent]:
        if frame.silence_frame_count:
            if self.state is State.ONSET and frame.silence_frame_count >= ONSET_TIMEOUT_FRAMES:
                self.state = State.IDLE
            return []
        if not self._voice_frame_count:
            self._voice_start = (frame.index + 1 - CONFIRMING_FRAMES) * FRAME_SECONDS
        self._voice_frame_count += 1
        if self._voice_frame_count < MIN_VOICE_FRAMES:
            return []
        self.state = State.SPEECH
        return [SpeechBoundary("start", round(self._voice_start, 3))]

    def _decode(self, is_final: bool = False) -> list[SegmenterEvent]:
        is_too_long = self._voice_end - self._voice_start >= self._settings.max_sentence
        is_long_pause = self._silence_frame_count >= PAUSE_PASS_FRAMES[1]
        if not (self._recognizer.is_incremental or is_final or is_long_pause or is_too_long):
            self._partial = self._buffer.build_segment(self._stream.decode(is_provisional=True))
            return []
        segment = self._drop_duplicate_word(self._buffer.build_segment(self._stream.decode()))
        sentences, rest, timeout = split_sentences(segment, self._endpointer, self._settings.max_sentence, False)
        words = rest.hypothesis.words
        if (wordless_seconds := (words[0].start if words else rest.duration) - WORDLESS_CONTEXT_SECONDS) > 0:
            rest = rest.split(0, round(wordless_seconds * SAMPLE_RATE))[1]
        self._discard_before(rest, sum(len(sentence.hypothesis.words) for sentence in sentences))
        if words:  # otherwise a later pass may still find some
            timeout = min(max(timeout, self._settings.min_pause), self._settings.max_pause)
        self._pending, self._partial = _PendingSentence(rest, timeout), rest
        self.state = State.PAUSE if self._silence_frame_count or is_final else State.SPEECH
        events: list[SegmenterEvent] = [*select_speech(sentences, self._endpointer)]
        # The decoder's blanks end a sentence too, since background sound can keep the VAD on.
        has_blanks = words and rest.duration - rest.hypothesis.words[-1].end - EMISSION_DELAY_SECONDS >= timeout
        if has_blanks or (words and rest.end - rest.start > self._settings.max_sentence):
            events += self._end_sentence()
        return events

    def _drop_duplicate_word(self, segment: RecognizedSegment) -> RecognizedSegment:
        words = segment.hypothesis.words
        is_early = words and segment.offset + words[0].start < self._last_word_end + DUPLICATE_WORD_SECONDS
        if not (is_early and words[0].word.lower() == self._last_word):
            return segment
        rest = segment.split(1, round(min(words[0].end, segment.duration) * SAMPLE_RATE))[1]
        self._discard_before(rest, 1)
        return rest

    def _discard_before(self, rest: RecognizedSegment, word_count: int) -> None:
        self._stream.discard(word_count, self._buffer.discard_before(rest))
        self._voice_start = max(self._voice_start, rest.offset)

    def _end_sentence(self) -> list[SegmenterEvent]:
        segment = self._pending.segment
        sentences, last, _ = split_sentences(segment, self._endpointer, self._settings.max_sentence, is_final=True)
        sentences = select_speech([*sentences, last], self._endpointer)
        end = round(max(last.offset + last.end if last.hypothesis.words else self._voice_end, self._voice_start), 3)
        if word_count := len(segment.hypothesis.words):
            self._last_word, self._last_word_end = segment.hypothesis.words[-1].word.lower(), end
            self._discard_before(segment.split(word_count, round(segment.end * SAMPLE_RATE))[1], word_count)
        self.state = State.BETWEEN_SENTENCES if self._recognizer.is_incremental else State.IDLE
        self._voice_frame_count, self._partial = 0, None
        return [*sentences, SpeechBoundary("end", end)]
