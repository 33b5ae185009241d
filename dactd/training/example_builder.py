"""Builds examples from corpus rows with the daemon's own components, loading only those that are required."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

from joblib import Parallel, delayed

from dactd.audio.pcm import FloatArray, trim_digital_silence
from dactd.classifiers.base import Classifier, Example
from dactd.classifiers.serialization import TrainingMetadata
from dactd.dataset.audio_segments import group_by_recording, read_audio_segments
from dactd.dataset.corpus import Corpus, CorpusRow
from dactd.errors import DactdError
from dactd.features.prosody import SpeakerF0Tracker
from dactd.features.sentence import Sentence, add_speaker_f0, build_audio_sentence, parse_text_sentence
from dactd.features.typed_text import split_words
from dactd.pipeline.components import check_parser, check_recognizer, count_usable_cores, load_parser, load_recognizer
from dactd.recognizer.base import Hypothesis, Recognizer, Word
from dactd.settings import Settings, load_settings
from dactd.syntax.base import Parser
from dactd.training.asr_cache import AsrCache
from dactd.utils.filesystem import Cache
from dactd.utils.progress import track_progress

WordSource = Literal["reference", "recognized"]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FeatureRequirements:
    """The inputs that the classifiers require."""

    words: WordSource = "reference"
    prosody: bool = False
    hidden_states: bool = False

    @classmethod
    def from_classifiers(cls, models: Sequence[type[Classifier]], words: WordSource) -> Self:
        return cls(words, any(model.uses_prosody for model in models), any(model.uses_states for model in models))

    def uses_recognized_words(self, row: CorpusRow) -> bool:
        return row.audio is not None and (self.words == "recognized" or not split_words(row.text))

    def requires_recognition(self, row: CorpusRow) -> bool:
        return self.uses_recognized_words(row) or (self.hidden_states and row.audio is not None)

    def requires_samples(self, row: CorpusRow) -> bool:
        return self.requires_recognition(row) or (self.prosody and row.audio is not None)


def check_audio(corpus: Corpus, models: Sequence[type[Classifier]], words: WordSource) -> None:
    rows_without_audio = [row for row in corpus.rows if row.audio is None]
    if words == "recognized" and len(rows_without_audio) == len(corpus.rows):
        raise DactdError(f"{corpus.path} has no audio to recognize. Omit --words recognized.")
    for model in models:
        if model.needs_audio and rows_without_audio:
            raise corpus.make_row_error(
                rows_without_audio[0], f"audio is empty, but {model.name} requires it. Add it, or use another model."
            )


def _get_transcript(row: CorpusRow) -> str:
    """Rows with audio lose their punctuation, which would leak the label."""
    return " ".join(word.word for word in split_words(row.text)) if row.audio else row.text


def _replace_words(hypothesis: Hypothesis, words: Sequence[Word]) -> Hypothesis:
    """Spread `words` evenly over the recognized time span, which selects the hidden states."""
    if not hypothesis.words:
        return Hypothesis(tuple(words))
    start, last = hypothesis.words[0].start, hypothesis.words[-1]
    step = (last.end - start) / len(words)
    timed = [
        replace(word, start=start + index * step, end=start + (index + 1) * step) for index, word in enumerate(words)
    ]
    return replace(
        hypothesis,
        words=(*timed[:-1], replace(timed[-1], end=last.end, punctuation_log_probs=last.punctuation_log_probs)),
    )


class ExampleBuilder:
    def __init__(
        self,
        corpus: Corpus,
        requirements: FeatureRequirements,
        settings: Settings | None = None,
        cache: Cache | None = None,
    ) -> None:
        settings, cache = settings or load_settings(), cache or Cache()
        self._corpus, self._requirements = corpus, requirements
        self._audio_rows = [row for row in corpus.rows if requirements.requires_samples(row)]
        if self._audio_rows:
            corpus.check_audio_files()
        self.parser: Parser = load_parser(settings.parser, cache)
        self.recognizer: Recognizer | None = None
        if any(map(requirements.requires_recognition, self._audio_rows)):
            self.recognizer = load_recognizer(settings.recognizer, cache, thread_count=1)
            self._asr_cache = AsrCache(cache, self.recognizer, settings.recognizer.favour)
            log.info("Recognition results are cached in %s, readable only by you.", self._asr_cache.directory)

    @property
    def training_metadata(self) -> TrainingMetadata:
        return TrainingMetadata(self.parser.identity, self.recognizer.identity if self.recognizer else None)

    def check_compatibility(self, model_path: Path, classifier: Classifier, metadata: TrainingMetadata) -> None:
        """Check a stored model against this builder's parser and recognizer."""
        check_parser(model_path, metadata, self.parser)
        if self.recognizer:
            check_recognizer(model_path, classifier.has_encoder_weights, metadata, self.recognizer)

    def _build_audio_sentence(self, row: CorpusRow, samples: FloatArray) -> tuple[int, Sentence]:
        requirements, (_, trimmed) = self._requirements, trim_digital_silence(samples)
        hypothesis = (
            self._asr_cache.recognize(trimmed, requirements.hidden_states)
            if requirements.requires_recognition(row)
            else Hypothesis(())
        )
        if not requirements.uses_recognized_words(row):
            hypothesis = _replace_words(hypothesis, split_words(_get_transcript(row)))
        return row.number, build_audio_sentence(hypothesis, trimmed, self.parser)

    def build_examples(self, jobs: int | None = None) -> list[Example]:
        """One example per row."""
        tasks = (
            delayed(self._build_audio_sentence)(*clip) for clip in read_audio_segments(self._corpus, self._audio_rows)
        )
        # Only the recognizer releases the GIL for long enough to benefit from threads.
        thread_count = (jobs or count_usable_cores()) if self.recognizer else 1
        results = Parallel(thread_count, prefer="threads", return_as="generator", batch_size=1)(tasks)
        sentences: dict[int, Sentence] = dict(track_progress(results, "Processing audio", len(self._audio_rows)))
        for rows in group_by_recording(self._audio_rows).values():
            speaker = SpeakerF0Tracker()  # the F0 context is per recording and channel
            for row in rows:
                sentences[row.number] = add_speaker_f0(sentences[row.number], speaker, row.start, row.end)
        return [
            Example(
                sentences.get(row.number) or parse_text_sentence(_get_transcript(row), self.parser),
                row.acts,
                row.functions,
                row.dialogue,
                row.speaker,
            )
            for row in track_progress(self._corpus.rows, "Parsing", len(self._corpus.rows))
        ]
