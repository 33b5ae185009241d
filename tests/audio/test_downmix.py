import numpy as np
import pytest

from dactd.audio.conversion import AudioConverter
from dactd.audio.pcm import FRAME_SAMPLES, SAMPLE_RATE
from tests.harness.audio_fixtures import load_clip, make_silence


def downmix_samples(samples, rate=SAMPLE_RATE, split_indices=()):
    converter = AudioConverter(rate, samples.shape[1])
    blocks = np.split(samples.astype(np.float32), split_indices)
    return np.concatenate([*map(converter.convert_block, blocks), converter.flush()])


def create_voices(overlap_seconds):
    """Two speakers at the same level, as [sample, speaker]."""
    first, second = (load_clip(act) * 0.05 / load_clip(act).std() for act in ("statement", "other_question"))
    voices = np.zeros((len(first) + len(second), 2))
    start = len(first) - round(overlap_seconds * SAMPLE_RATE)
    voices[: len(first), 0], voices[start : start + len(second), 1] = first, second
    return voices


def measure_gains_db(voices, mixed):
    """Each voice's gain over its 0.1 s windows, weighted by its energy. Polarity is inaudible, so it is ignored."""
    windows = range(SAMPLE_RATE // 10, len(mixed), SAMPLE_RATE // 10)
    gains = [
        np.linalg.lstsq(*pair)[0] for pair in zip(np.split(voices, windows), np.split(mixed, windows), strict=True)
    ]
    energies = [(window**2).sum(axis=0) for window in np.split(voices, windows)]
    return 20 * np.log10(np.average(np.abs(gains), axis=0, weights=energies))


@pytest.mark.parametrize("overlap_seconds", [0, 1.5])
@pytest.mark.parametrize("level_db", [0, -6, -20])
@pytest.mark.parametrize("crosstalk", [0, 0.1, -0.1])
def test_both_speakers_of_a_call_keep_their_levels(overlap_seconds, level_db, crosstalk):
    voices = create_voices(overlap_seconds) * [1, 10 ** (level_db / 20)]
    mixed = downmix_samples(voices @ [[1, crosstalk], [crosstalk, 1]])
    assert measure_gains_db(voices, mixed) == pytest.approx([0, 0], abs=1.5)


@pytest.mark.parametrize("gains", [(1, 1), (0, 1), (1, -1), (-0.5, 1), (0, 0, 1, 0, 0, 0), (0.5,) * 9 + (-1,) * 2])
def test_one_speaker_keeps_the_level_of_the_loudest_channel(gains):
    voice = load_clip("order")[:, None]
    assert measure_gains_db(voice, downmix_samples(voice * gains)) == pytest.approx([0], abs=0.1)


@pytest.mark.parametrize("routing", [[[1, -1], [1, 1]], [[1, 1], [1, -1]], [[1, 1, 0, 0], [0, 0, 1, -1]]])
def test_quiet_speaker_is_not_cancelled_after_a_speaker_of_opposite_polarity(routing):
    voices = create_voices(0) * [1, 0.1]
    assert min(measure_gains_db(voices, downmix_samples(voices @ routing))) > -1.5


@pytest.mark.parametrize("rate", [SAMPLE_RATE, 44100])
def test_output_is_independent_of_chunking(rate):
    samples = create_voices(1) @ [[1, -1], [0.2, 0.5]]
    split_indices = np.sort(np.random.default_rng(0).integers(0, len(samples), 300))
    assert np.array_equal(downmix_samples(samples, rate, split_indices), downmix_samples(samples, rate))


def test_complete_frames_are_not_buffered():
    converter = AudioConverter(SAMPLE_RATE, 2)
    assert [len(converter.convert_block(np.ones((FRAME_SAMPLES, 2), np.float32))) for _ in range(3)] == [
        FRAME_SAMPLES
    ] * 3


def test_quieter_speaker_on_the_other_channel_gets_an_act(labeller):
    first, second = load_clip("statement"), load_clip("other_question") / 4
    left = np.concatenate([make_silence(1), first, make_silence(1), 0 * second, make_silence(1)])
    right = np.concatenate([make_silence(1), 0 * first, make_silence(1), second, make_silence(1)])
    stereo = np.column_stack([left, right]) + np.random.default_rng(0).normal(0, 0.0003, (len(left), 2))
    assert [act.act for act in labeller.label_array(stereo)] == ["statement", "other_question"]
