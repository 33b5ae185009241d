"""Trains and cross-validates the fusion layer."""

import copy
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from corpus.recipe.data.asr_dataset import TEST_CONDITIONS, TRAINING_CONDITIONS, AsrDatasetBuilder
from corpus.recipe.data.speech_corpus import Clip, read_table
from corpus.recipe.data.stream_labels import OracleEndpointer, align_sentences, find_sentence_index
from corpus.recipe.data.stream_replay import RecordedStream
from corpus.recipe.data.text_corpus import (
    CORPUS_DIRECTORY,
    LabelledText,
    load_labelled_texts,
    read_labelled_texts,
    tokenize_lowercase,
)
from dactd.classifiers.base import Example, Prediction
from dactd.classifiers.crf import SyntaxCRF
from dactd.classifiers.fusion import FusionClassifier
from dactd.classifiers.logistic_regression import FeatureGroups
from dactd.features.czech import remove_accents
from dactd.features.prosody import SpeakerF0Tracker
from dactd.features.sentence import Sentence, add_speaker_f0, build_audio_sentence, parse_text_sentence
from dactd.segmenter.segment import RecognizedSegment
from dactd.syntax.base import Parser

# Sample weight of each subset. Subsets with weight 0 are used only for evaluation.
SUBSET_WEIGHTS = {
    "clean": 0.5,
    "staged": 0.3,
    "live": 0.5,
    "synthesized": 0.3,
    "early": 0.3,
    "script": 0.3,
    "script_bare": 0.1,
    "callers": 1.0,
    "written": 0.5,
    "written_bare": 1.0,
    **dict.fromkeys(("noise", "room", "telephone", "railway", "everyday", "everyday_unaccented"), 0.0),
}


@dataclass(frozen=True)
class FusionExample:
    subset: str
    example: Example  # folds are grouped by `example.dialogue`
    features: FeatureGroups
    reference: str
    is_full_clip: bool = False  # a single-sentence clip of `speech.tsv`


def train_crf(data_directory: Path, parser: Parser) -> dict[str, bytes]:
    texts = load_labelled_texts(data_directory)[0]
    order = np.random.default_rng(0).permutation(len(texts))
    crf = SyntaxCRF()
    crf.fit([Example(parse_text_sentence(texts[index].text, parser), texts[index].acts) for index in order], [])
    return crf.to_files()


def _normalize_text(text: str) -> str:
    return " ".join(tokenize_lowercase(text))


class FusionDataset:
    """Extracted features of all training and evaluation examples."""

    def __init__(self, asr_dataset: AsrDatasetBuilder, parser: Parser, pretrained: dict[str, bytes]) -> None:
        self._asr_dataset, self._parser, self.pretrained = asr_dataset, parser, pretrained
        self._extract_features = FusionClassifier(pretrained).extract_features
        self.rows = [*self._build_audio_rows(), *self._build_text_rows(asr_dataset.data_directory)]

    def _build_row(self, subset: str, sentence: Sentence, clip: Clip) -> FusionExample:
        labels = (tuple(label[0].split("/")) for label in (clip.acts, clip.functions))
        example = Example(replace(sentence, hidden_states=None), *labels, clip.scene, clip.speaker)
        return FusionExample(
            subset, example, self._extract_features(sentence), clip.texts[0], clip.span == (0, None) and bool(clip.name)
        )

    def _build_segment_rows(
        self, subset: str, items: Iterable[tuple[Clip, RecognizedSegment]]
    ) -> Iterator[FusionExample]:
        speakers: dict[str, SpeakerF0Tracker] = defaultdict(SpeakerF0Tracker)
        for clip, segment in items:
            sentence = build_audio_sentence(segment.hypothesis, segment.samples, self._parser)
            yield self._build_row(subset, add_speaker_f0(sentence, speakers[clip.scene]), clip)

    def _build_stream_rows(self, recorded: RecordedStream) -> Iterator[FusionExample]:
        """Each sentence as the streaming segmenter emits it, and its hypotheses before that."""
        player, speaker = self._asr_dataset.create_player(recorded), SpeakerF0Tracker()
        if not recorded.stream.clips[0].acts or not (
            references := align_sentences(recorded.stream, player.recognize_utterances())
        ):
            return
        oracle = OracleEndpointer(player, references)
        segments = [("live", segment) for segment, _ in player.run_segmenter(oracle)]
        for subset, segment in [*segments, *(("early", segment) for segment in oracle.partials[::3])]:
            reference = references[find_sentence_index(references, segment, -1)]
            clip = Clip("", recorded.stream.scene, "", (reference.text,), (reference.acts,), (reference.functions,))
            sentence = build_audio_sentence(segment.hypothesis, segment.samples, self._parser)
            sentence = replace(sentence, is_complete=subset == "live")
            yield self._build_row(
                subset, add_speaker_f0(sentence, speaker, segment.offset, segment.offset + segment.end), clip
            )

    def _build_audio_rows(self) -> Iterator[FusionExample]:
        asr_dataset = self._asr_dataset
        for condition in TRAINING_CONDITIONS | TEST_CONDITIONS:
            yield from self._build_segment_rows(condition, asr_dataset.load_single_utterances(condition))
        yield from self._build_segment_rows("synthesized", asr_dataset.load_synthesized())
        for recorded in asr_dataset.load_dialogue_streams():
            yield from self._build_stream_rows(recorded)

    def _build_text_row(self, subset: str, text: LabelledText, transform: Callable[[str], str] = str) -> FusionExample:
        group = f"text {zlib.crc32(_normalize_text(text.text).encode())}"
        clip = Clip("", group, "", (text.text,), ("/".join(text.acts),), ("/".join(text.functions),))
        return self._build_row(subset, parse_text_sentence(transform(text.text), self._parser), clip)

    def _build_text_rows(self, data_directory: Path) -> Iterator[FusionExample]:
        for clip in self._asr_dataset.single_sentence_clips + self._asr_dataset.split_clips:
            yield self._build_row("script", parse_text_sentence(clip.texts[0], self._parser), clip)
            yield self._build_row(
                "script_bare", parse_text_sentence(_normalize_text(clip.texts[0]), self._parser), clip
            )
        for row in read_table(data_directory / "callers.tsv"):
            yield self._build_text_row("callers", LabelledText(row["text"], (row["act"],), (row["function"],)))
        for text in load_labelled_texts(data_directory)[1]:
            yield self._build_text_row("written_bare", text, _normalize_text)
            if text.text != _normalize_text(text.text):
                yield self._build_text_row("written", text)
        for text in read_labelled_texts(CORPUS_DIRECTORY / "heldout/railway.tsv"):
            yield self._build_text_row("railway", text)
        for text in read_labelled_texts(CORPUS_DIRECTORY / "heldout/everyday.tsv"):
            yield self._build_text_row("everyday", text)
            yield self._build_text_row("everyday_unaccented", text, remove_accents)

    def exclude_subsets(self, subsets: Collection[str]) -> FusionDataset:
        dataset = copy.copy(self)
        dataset.rows = [row for row in self.rows if row.subset not in subsets]
        return dataset

    def train_classifier(
        self, is_held_out: Callable[[Example], bool] = lambda _: False, excluded_groups: Collection[str] = ()
    ) -> FusionClassifier:
        rows = [row for row in self.rows if SUBSET_WEIGHTS[row.subset] and not is_held_out(row.example)]
        model = FusionClassifier(self.pretrained)
        features = [_drop_groups(row.features, excluded_groups) for row in rows]
        model.fit_features(
            features, [row.example for row in rows], np.array([SUBSET_WEIGHTS[row.subset] for row in rows])
        )
        return model

    def cross_validate(
        self, get_fold: Callable[[Example], object], excluded_groups: Collection[str] = ()
    ) -> list[tuple[FusionExample, Prediction]]:
        """Out-of-fold predictions. Rows for which `get_fold` returns None are always in the training set."""
        results = []
        for fold in {get_fold(row.example) for row in self.rows} - {None}:
            model = self.train_classifier(lambda example, fold=fold: get_fold(example) == fold, excluded_groups)
            for row in self.rows:
                if get_fold(row.example) == fold:
                    # As in `label --whole`, an isolated clip has no speaker F0 history.
                    groups = excluded_groups if row.subset == "live" else {*excluded_groups, "speaker"}
                    results.append((row, model.predict_from_features(_drop_groups(row.features, groups))))
        return results


def _drop_groups(features: FeatureGroups, groups: Collection[str]) -> FeatureGroups:
    return {group: values for group, values in features.items() if group not in groups}
