"""Writes WebVTT subtitles: one cue per sentence, prefixed with its act."""

import html
from pathlib import Path

from webvtt import Caption, WebVTT

from dactd.events import DEFAULT_STREAM
from dactd.formats.export import Transcript
from dactd.formats.intervals import AlignedSentence, align_sentences


def _format_timestamp(milliseconds: int) -> str:
    seconds = milliseconds // 1000
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{milliseconds % 1000:03}"


def _create_cue(sentence: AlignedSentence) -> Caption:
    (start, end, text), event = sentence.interval, sentence.event
    voice_tag = "" if event["stream"] == DEFAULT_STREAM else f"<v {event['stream']}>"
    payload = f"{voice_tag}[{event['act']}] {html.escape(' '.join(text.split()), quote=False)}"
    return Caption(_format_timestamp(start), _format_timestamp(end), payload.rstrip())


def render_transcript(transcript: Transcript, path: Path) -> bytes:
    sentences = [sentence for stream in transcript.streams for sentence in align_sentences(transcript, stream)]
    sentences.sort(key=lambda sentence: sentence.interval.start)
    text: str = WebVTT(captions=list(map(_create_cue, sentences))).content
    return text.encode()
