"""Test recordings, encoded by the `ffmpeg` program."""

import subprocess

import numpy as np

from dactd.audio.pcm import SAMPLE_RATE

TONE_ONSETS = [1, 5, 9]
TONES = ("-f", "lavfi", "-i", "aevalsrc='sin(2*PI*440*t)/2*between(mod(t,4),1,1.3)':s=48000:d=10")
VIDEO = ("-f", "lavfi", "-i", "color=s=32x32:d=15:r=5")


def run_ffmpeg(output_path, *arguments):
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", *arguments, output_path], check=True)
    return output_path


def find_onsets(samples):
    loud_indices = np.flatnonzero(np.abs(samples) > 0.2)
    return list(loud_indices[np.diff(loud_indices, prepend=-SAMPLE_RATE) > SAMPLE_RATE // 2] / SAMPLE_RATE)
