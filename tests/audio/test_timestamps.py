from fractions import Fraction

import av
import numpy as np
import pytest

from dactd.audio.decoding import measure_duration, read_audio, read_blocks
from dactd.audio.pcm import SAMPLE_RATE
from tests.harness.ffmpeg import TONE_ONSETS, TONES, VIDEO, find_onsets, run_ffmpeg

PACKET_MS = 20
GAP_FILTER = ("-af", "aselect='not(between(t,2,4))'")


def write_packets(path, offsets_ms):
    """Packets of a constant signal. Each timestamp is its offset plus the duration of the packets before it."""
    with av.open(path, "w") as container:
        stream = container.add_stream("pcm_s16le", SAMPLE_RATE, layout="mono")
        for index, offset in enumerate(offsets_ms):
            packet = av.Packet(np.full(SAMPLE_RATE * PACKET_MS // 1000, 2**14, "<i2").tobytes())
            packet.stream, packet.time_base = stream, Fraction(1, 1000)
            packet.dts, packet.pts = index * PACKET_MS, index * PACKET_MS + int(offset)
            container.mux(packet)
    return path


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "wmv"])
def test_late_audio_track_follows_the_video(tmp_path, suffix, caplog):
    path = run_ffmpeg(tmp_path / f"a.{suffix}", *VIDEO, "-itsoffset", "2", *TONES)
    assert find_onsets(read_audio(path)) == pytest.approx([3, 7, 11], abs=0.06)
    assert measure_duration(path) == pytest.approx(12, abs=0.1)
    assert not caplog.text


@pytest.mark.parametrize("suffix", ["webm", "m4a", "opus", "ts"])
def test_timestamp_gap_is_padded(tmp_path, suffix, caplog):
    path = run_ffmpeg(tmp_path / f"a.{suffix}", *TONES, *GAP_FILTER)
    assert find_onsets(read_audio(path)) == pytest.approx(TONE_ONSETS, abs=0.03)
    assert not caplog.text


@pytest.mark.parametrize("suffix", ["opus", "flac", "m4a"])
def test_damaged_packets_do_not_shift_later_times(tmp_path, suffix):
    # The noise spreads the bytes evenly over the duration.
    noise_filter = ("-af", "aeval='val(0)+random(0)/100':c=same")
    path = run_ffmpeg(tmp_path / f"a.{suffix}", *TONES, *noise_filter)
    content = bytearray(path.read_bytes())
    damaged = slice(len(content) * 25 // 100, len(content) * 33 // 100)
    content[damaged] = bytes(len(content[damaged]))
    path.write_bytes(content)
    assert find_onsets(read_audio(path))[-2:] == pytest.approx(TONE_ONSETS[-2:], abs=0.06)


@pytest.mark.parametrize("suffix", ["opus", "ogg", "ts"])
def test_chained_links_are_consecutive_and_keep_their_gaps(tmp_path, suffix, caplog):
    links = [run_ffmpeg(tmp_path / f"{index}.{suffix}", *TONES, *GAP_FILTER) for index in range(2)]
    (path := tmp_path / f"chain.{suffix}").write_bytes(b"".join(link.read_bytes() for link in links))
    assert find_onsets(read_audio(path)) == pytest.approx([1, 5, 9, 11, 15, 19], abs=0.06)
    assert measure_duration(path) == pytest.approx(20, abs=0.1)
    assert not caplog.text


@pytest.mark.parametrize(("suffix", "options"), [("opus", ("-ac", "2")), ("ogg", ("-ar", "22050"))])
def test_chained_links_may_change_their_format(tmp_path, suffix, options, caplog):
    first = run_ffmpeg(tmp_path / f"first.{suffix}", *TONES).read_bytes()
    second = run_ffmpeg(tmp_path / f"second.{suffix}", *TONES, *options).read_bytes()
    (path := tmp_path / f"chain.{suffix}").write_bytes(first + second + second + first)
    expected = [10 * index + onset for index in range(4) for onset in TONE_ONSETS]
    assert find_onsets(read_audio(path)) == pytest.approx(expected, abs=0.06)
    assert not caplog.text


def test_jitter_inserts_no_samples(tmp_path):
    offsets = [0, *np.random.default_rng(0).integers(0, 120, 1400), *[0] * 99]
    samples = read_audio(write_packets(tmp_path / "a.mka", offsets))
    assert np.array_equal(samples, np.full(30 * SAMPLE_RATE, 0.5))


def test_short_gaps_do_not_accumulate_to_a_drift(tmp_path):
    offsets = np.arange(1500) // 50 * 10
    samples = read_audio(write_packets(tmp_path / "a.mka", offsets))
    assert len(samples) / SAMPLE_RATE == pytest.approx(30.29, abs=0.05)


@pytest.mark.parametrize("outlier_ms", [0, 9000, 10**9])
def test_single_corrupt_timestamp_is_ignored(tmp_path, outlier_ms, caplog):
    offsets = [*[0] * 50, *[3000] * 150, outlier_ms, *[3000] * 149]
    samples = read_audio(write_packets(tmp_path / "a.mka", offsets))
    assert np.array_equal(samples, np.repeat([0.5, 0, 0.5], [SAMPLE_RATE, 3 * SAMPLE_RATE, 6 * SAMPLE_RATE]))
    assert not caplog.text


def test_excessive_jump_is_reported_and_later_gaps_are_padded(tmp_path, caplog):
    offsets = np.repeat([0, 10**9, 10**9 + 2000], 200)
    samples = read_audio(write_packets(tmp_path / "a.mka", offsets))
    assert np.array_equal(samples, np.repeat([0.5, 0, 0.5], [8 * SAMPLE_RATE, 2 * SAMPLE_RATE, 4 * SAMPLE_RATE]))
    assert "jump too far" in caplog.text


def test_repeated_jumps_have_bounded_padding_in_small_blocks(tmp_path):
    path = write_packets(tmp_path / "a.mka", np.arange(200) * 1_000_000)
    block_lengths = list(map(len, read_blocks(path)))
    assert max(block_lengths) <= SAMPLE_RATE
    assert sum(block_lengths) / SAMPLE_RATE == pytest.approx(3004)


@pytest.mark.parametrize(("name", "options"), [("a.aac", ()), ("a.mp3", ("-q:a", "2", "-write_xing", "0"))])
@pytest.mark.parametrize("noise_interval", ["0,3", "7,10"])
def test_estimated_duration_is_not_trusted(tmp_path, name, options, noise_interval, caplog):
    source = f"aevalsrc='random(0)*between(t,{noise_interval})':d=10"
    path = run_ffmpeg(tmp_path / name, "-f", "lavfi", "-i", source, *options)
    assert measure_duration(path) == pytest.approx(10, abs=0.1)
    assert not caplog.text


def test_concatenated_mp3_files_give_no_warning(tmp_path, caplog):
    path = run_ffmpeg(tmp_path / "a.mp3", *TONES, "-q:a", "2")
    path.write_bytes(path.read_bytes() * 2)
    assert len(read_audio(path)) / SAMPLE_RATE == pytest.approx(20, abs=0.1)
    assert not caplog.text


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("a.mp3", (*TONES, "-metadata", f"comment={'x' * 50_000}")),
        ("a.aiff", TONES),
        ("a.wma", TONES),
        ("a.mp4", (*VIDEO, "-itsoffset", "4", *TONES, "-movflags", "faststart")),
    ],
    ids=["mp3 with a large tag", "aiff", "wma", "mp4 with late audio"],
)
def test_only_the_truncated_file_gives_a_warning(tmp_path, name, arguments, caplog):
    path = run_ffmpeg(tmp_path / name, *arguments)
    read_audio(path)
    assert not caplog.text
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 85 // 100])
    read_audio(path)
    assert "is truncated" in caplog.text
