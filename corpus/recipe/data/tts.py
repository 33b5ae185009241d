"""Text-to-speech with Festival's Czech voices (Debian's `festvox-czech-*`)."""

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from dactd.audio.decoding import read_audio
from dactd.audio.pcm import FloatArray, trim_digital_silence

VOICES = ("machac", "dita", "ph", "krb")


def synthesize_speech(texts: Sequence[str], voice: str) -> list[FloatArray]:
    with tempfile.TemporaryDirectory() as directory:
        wav_paths = [Path(directory, f"{index}.wav") for index in range(len(texts))]
        commands = [
            f'(utt.save.wave (SynthText "{text}") "{wav_path}" \'riff)'
            for text, wav_path in zip(texts, wav_paths, strict=True)
        ]
        script = "\n".join([f"(voice_czech_{voice})", *commands])
        subprocess.run(["festival", "--pipe"], input=script.encode("iso-8859-2", "ignore"), check=True)
        return [trim_digital_silence(read_audio(wav_path))[1] for wav_path in wav_paths]
