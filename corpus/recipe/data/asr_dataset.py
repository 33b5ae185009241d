"""Runs the recognizer over the recipe's audio. This is the slow step, so each dataset is cached."""

import logging
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from numpy.random import Generator

from corpus.recipe.augmentation.audio_augmentation import (
    add_noise,
    add_reverb,
    augment_audio,
    limit_to_telephone_band,
    pad_silence,
)
from corpus.recipe.augmentation.noise_synthesis import generate_noise
from corpus.recipe.data import tts
from corpus.recipe.data.speech_corpus import Clip, read_clips, select_held_out_scenes, split_into_sentences
from corpus.recipe.data.stream_replay import RecordedStream, StreamPlayer
from corpus.recipe.data.stream_synthesis import StreamSynthesizer, SyntheticStream, group_clips
from corpus.recipe.data.text_corpus import LabelledText, load_labelled_texts, load_short_turn_texts
from dactd.audio.decoding import read_audio
from dactd.audio.pcm import SAMPLE_RATE, FloatArray
from dactd.pipeline.components import PREFIX_ASSET, count_usable_cores
from dactd.pipeline.offline import recognize_single_utterance
from dactd.recognizer.parakeet.download import ensure_exported_model
from dactd.recognizer.parakeet.model import ParakeetRecognizer
from dactd.segmenter.segment import RecognizedSegment
from dactd.settings import load_settings
from dactd.utils.filesystem import Cache, atomic_write, get_asset_path

TRAINING_CONDITIONS: dict[str, Callable[[FloatArray, Generator], FloatArray]] = {
    "clean": lambda audio, rng: audio,
    "staged": augment_audio,
}
TEST_CONDITIONS: dict[str, Callable[[FloatArray, Generator], FloatArray]] = {
    "noise": lambda audio, rng: add_noise(audio, 15, rng),
    "room": lambda audio, rng: add_reverb(audio, rng, 0.6, 3),
    "telephone": lambda audio, rng: limit_to_telephone_band(audio),
}
SYNTHESIZED_COUNT, SHORT_TURN_STREAM_COUNT, SYNTHETIC_NOISE_COUNT = 280, 40, 150

logger = logging.getLogger(__name__)


class AsrDatasetBuilder:
    def __init__(self, data_directory: Path, cache: Cache) -> None:
        self.data_directory, self.cache, self.clips = data_directory, cache, read_clips(data_directory)
        self.held_out_scenes = select_held_out_scenes(self.clips)
        self.single_sentence_clips = [clip for clip in self.clips if len(clip.texts) == 1]
        self._settings = load_settings().segmenter

    @cached_property
    def recognizer(self) -> ParakeetRecognizer:
        return ParakeetRecognizer(ensure_exported_model(self.cache, None), get_asset_path(PREFIX_ASSET), 1)

    def _map_cached(
        self,
        name: str,
        get_items: Callable[[], Sequence[Any]],
        process_item: Callable[[Any, Generator], Any],
        version: str,
    ) -> list:
        """`process_item` for all items. `name` and `version` are the cache key, and `name` seeds the generators."""
        path = self.cache.folder / "recipe" / f"{name} {version}".strip()
        if not path.exists():
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            items = get_items()
            logger.info("recognizing %d items for %s", len(items), path)
            generators = np.random.default_rng(zlib.crc32(name.encode())).spawn(len(items))
            with ThreadPoolExecutor(count_usable_cores()) as pool, atomic_write(path) as temporary_path:
                joblib.dump(list(pool.map(process_item, items, generators)), temporary_path)
        return joblib.load(path)

    @cached_property
    def split_clips(self) -> list[Clip]:
        """The sentences of multi-sentence clips, aligned without the key/value prefix, which is trained on them."""

        def get_items() -> list[tuple[Clip, ParakeetRecognizer]]:
            base_recognizer = ParakeetRecognizer(ensure_exported_model(self.cache, None), None, 1)
            return [(clip, base_recognizer) for clip in self.clips if len(clip.texts) > 1]

        groups = self._map_cached("cuts", get_items, lambda item, rng: split_into_sentences(*item), "")
        return [clip for group in groups for clip in group]

    def _recognize_clip(self, clip: Clip, audio: FloatArray) -> tuple[Clip, RecognizedSegment]:
        segment = recognize_single_utterance(audio, self.recognizer)
        if (states := segment.hypothesis.hidden_states) is not None:
            segment = replace(segment, hypothesis=replace(segment.hypothesis, hidden_states=states.astype(np.float16)))
        return clip, segment

    def load_single_utterances(self, condition: str) -> list[tuple[Clip, RecognizedSegment]]:
        """Each sentence as `label --whole` recognizes it. Test conditions have the held-out scenes alone."""
        if condition in TRAINING_CONDITIONS:
            clips = self.single_sentence_clips + self.split_clips
        else:
            clips = [clip for clip in self.single_sentence_clips if clip.scene in self.held_out_scenes]
        augment = (TRAINING_CONDITIONS | TEST_CONDITIONS)[condition]
        return self._map_cached(
            condition,
            lambda: clips,
            lambda clip, rng: self._recognize_clip(clip, augment(clip.load_audio(), rng)),
            self.recognizer.version,
        )

    @cached_property
    def _written_texts(self) -> list[LabelledText]:
        return [text for text in load_labelled_texts(self.data_directory)[1] if text.source == "written"]

    def load_synthesized(self) -> list[tuple[Clip, RecognizedSegment]]:
        def get_items() -> list[tuple[Clip, FloatArray]]:
            items, order = [], np.random.default_rng(0).permutation(len(self._written_texts))[:SYNTHESIZED_COUNT]
            for voice, indices in zip(tts.VOICES, order.reshape(len(tts.VOICES), -1), strict=True):
                texts = [self._written_texts[index] for index in indices]
                for text, audio in zip(texts, tts.synthesize_speech([text.text for text in texts], voice), strict=True):
                    labels = (text.text,), ("/".join(text.acts),), text.functions
                    items.append((Clip(text.text, f"festival {zlib.crc32(text.text.encode())}", voice, *labels), audio))
            return items

        def process_item(item: tuple[Clip, FloatArray], rng: Generator) -> tuple[Clip, RecognizedSegment]:
            audio = pad_silence(item[1], 0.3, rng.choice([0.04, 0.2]))
            return self._recognize_clip(item[0], add_noise(audio, rng.uniform(12, 45), rng))

        return self._map_cached("synthesized", get_items, process_item, self.recognizer.version)

    def create_player(self, recorded: RecordedStream) -> StreamPlayer:
        return StreamPlayer(recorded, self.recognizer, self._settings)

    def _record_streams(
        self, name: str, items: Sequence[Any], synthesize: Callable[[Any, Generator], SyntheticStream]
    ) -> list[RecordedStream]:
        def process_item(item: Any, rng: Generator) -> RecordedStream:
            recorded = RecordedStream(synthesize(item, rng))
            self.create_player(recorded).recognize_utterances()
            return recorded

        return self._map_cached(name, lambda: items, process_item, self.recognizer.version)

    @cached_property
    def _synthesizer(self) -> StreamSynthesizer:
        return StreamSynthesizer(self.data_directory, self.clips, self.recognizer)

    def load_dialogue_streams(self) -> list[RecordedStream]:
        """They leave out the held-out scenes, on which the streaming pipeline is measured."""
        groups = group_clips([clip for clip in self.clips if clip.scene not in self.held_out_scenes])

        def synthesize(item: tuple[int, list[Clip]], _: Generator) -> SyntheticStream:
            return self._synthesizer.synthesize_dialogue(item[1], np.random.default_rng([1, item[0]]))

        return self._record_streams("dialogues", list(enumerate(groups)), synthesize)

    def load_short_turn_streams(self) -> list[RecordedStream]:
        """Answers and formulas, alone and before another sentence. The acted dialogue has few."""
        one_word, few_words, others = load_short_turn_texts(self.data_directory)

        def synthesize(_: int, rng: Generator) -> SyntheticStream:
            turns = [(one_word,), (one_word, others), (one_word,), (few_words, others)]
            drawn = [tuple(str(rng.choice(source)) for source in turn) for turn in turns]
            return self._synthesizer.synthesize_texts(drawn, rng)

        return self._record_streams("short turns", range(SHORT_TURN_STREAM_COUNT), synthesize)

    def load_noise_streams(self) -> list[RecordedStream]:
        paths = sorted((self.data_directory / "noise/train").glob("*.ogg"))[::2]

        def synthesize(path: Path | None, rng: Generator) -> SyntheticStream:
            audio = read_audio(path) if path else generate_noise(rng)[: 4 * SAMPLE_RATE]
            return SyntheticStream("noise", add_noise(pad_silence(audio, 0.8, 0.5), rng.uniform(20, 45), rng), [])

        return self._record_streams("noises", [None] * SYNTHETIC_NOISE_COUNT + paths, synthesize)
