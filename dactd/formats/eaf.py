"""Reads and writes ELAN's EAF. pympi only writes, because its reader requires attributes that are optional."""

import mimetypes
import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, unquote
from xml.etree import ElementTree

from pympi.Elan import Eaf, to_string

from dactd.errors import DactdError
from dactd.events import DEFAULT_STREAM
from dactd.formats.annotation import Annotation, AnnotationDocument, Tier
from dactd.formats.eaf_timing import resolve_positions
from dactd.formats.export import Transcript
from dactd.formats.intervals import align_sentences, format_tier_name
from dactd.labels import ACTS, FUNCTIONS

VOCABULARIES = {"act": ACTS, "function": FUNCTIONS}  # ELAN shows these in a drop-down list
LANGUAGE = "und"  # ISO 639-3 "undetermined", ELAN's default for vocabularies
INVALID_XML_CHARACTER = re.compile(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def _read_tiers(root: ElementTree.Element, offset_ms: int) -> Iterator[Tier]:
    positions = resolve_positions(root)
    for tier in root.iter("TIER"):
        entries = [
            (positions[element.attrib["ANNOTATION_ID"]], element.findtext("ANNOTATION_VALUE", ""))
            for element in tier.iterfind("ANNOTATION/*")
        ]
        annotations = [
            Annotation((start + offset_ms) / 1000, (end + offset_ms) / 1000, label, is_aligned)
            for (start, end, is_aligned, _), label in sorted(entries, key=lambda entry: entry[0].sort_key)
            if label.strip()
        ]
        yield Tier(tier.attrib["TIER_ID"], annotations, tier.get("PARTICIPANT", ""))


def _list_media_paths(descriptor: dict[str, str], directory: Path) -> Iterator[Path]:
    for key in ("RELATIVE_MEDIA_URL", "MEDIA_URL"):
        if url := descriptor.get(key, "").removeprefix("file:").replace("///", "/"):
            # ELAN writes the path verbatim. Other writers percent-encode it or use Windows separators.
            posix_url = url.replace("\\", "/")
            yield from (directory / name for name in (url, posix_url, unquote(posix_url, errors="surrogateescape")))


def read_eaf(path: Path) -> AnnotationDocument:
    try:
        root = ElementTree.parse(path).getroot()
        if root.tag != "ANNOTATION_DOCUMENT":
            raise ValueError(f"the root element is {root.tag}")
        descriptors = [element.attrib for element in root.iter("MEDIA_DESCRIPTOR")] or [{}]
        # Audio takes precedence over video. TIME_ORIGIN is the media time at annotation time 0.
        descriptor = min(descriptors, key=lambda attributes: "audio" not in attributes.get("MIME_TYPE", ""))
        tiers = list(_read_tiers(root, int(descriptor.get("TIME_ORIGIN", 0))))
        return AnnotationDocument(path, tiers, tuple(_list_media_paths(descriptor, path.parent)))
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise DactdError(f"{path} is not a valid ELAN file ({cause}). Open it in ELAN and save it again.") from error


def _create_document() -> Eaf:
    eaf = Eaf(author="dactd")
    eaf.remove_tier("default")
    eaf.header["TIME_UNITS"] = "milliseconds"
    eaf.add_language(LANGUAGE)
    eaf.add_linguistic_type("word", "Included_In")
    for field, labels in VOCABULARIES.items():
        eaf.add_controlled_vocabulary(field)
        for label in labels:
            eaf.add_cv_entry(field, label, [(label, LANGUAGE, None)])
        eaf.add_linguistic_type(field, "Symbolic_Association", timealignable=False)
        eaf.linguistic_types[field]["CONTROLLED_VOCABULARY_REF"] = field
    return eaf


def _format_link(path: str) -> str:
    """ELAN never decodes a link, so only a path that is invalid in XML is percent-encoded."""
    return quote(os.fsencode(path)) if INVALID_XML_CHARACTER.search(path) else path


def _add_media_link(eaf: Eaf, audio_path: Path, output_directory: Path) -> None:
    relative_path = os.path.relpath(audio_path.resolve(), output_directory.resolve())
    eaf.add_linked_file(
        f"file://{_format_link(str(audio_path.resolve()))}",
        _format_link(relative_path if relative_path.startswith("../") else f"./{relative_path}"),
        mimetypes.guess_file_type(audio_path)[0] or "audio/*",
    )


def _add_stream_tiers(eaf: Eaf, transcript: Transcript, stream: str) -> None:
    """Add a sentence tier and its dependent act, function and word tiers."""
    sentence_tier, participant = format_tier_name("sentence", stream), None if stream == DEFAULT_STREAM else stream
    eaf.add_tier(sentence_tier, part=participant, ann="dactd")
    for tier_type in (*VOCABULARIES, "word"):
        eaf.add_tier(format_tier_name(tier_type, stream), tier_type, sentence_tier, part=participant, ann="dactd")
    for sentence in align_sentences(transcript, stream):
        eaf.add_annotation(sentence_tier, *sentence.interval)
        sentence_id = next(reversed(eaf.tiers[sentence_tier][0]))
        for field in VOCABULARIES:
            # `add_ref_annotation` does a linear search for the parent on every call.
            references = eaf.tiers[format_tier_name(field, stream)][1]
            references[eaf.generate_annotation_id()] = (sentence_id, sentence.event[field], None, None)
        for word in sentence.words:
            eaf.add_annotation(format_tier_name("word", stream), *word)


def render_transcript(transcript: Transcript, path: Path) -> bytes:
    eaf = _create_document()
    _add_media_link(eaf, transcript.audio, path.parent)
    for stream in transcript.streams:
        _add_stream_tiers(eaf, transcript, stream)
    eaf.properties = [("lastUsedAnnotationId", eaf.maxaid)]  # ELAN allocates new IDs from this value
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{to_string(eaf)}'.encode()
