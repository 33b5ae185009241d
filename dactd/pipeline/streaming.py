"""One live stream: VAD frames in, event payloads out."""

from collections.abc import Callable, Iterable, Iterator

from dactd.events import PartialDialogueAct, Payload
from dactd.pipeline.acts import SentenceClassifier
from dactd.pipeline.components import PipelineComponents
from dactd.pipeline.fragments import FilteredEvent, FragmentFilter, Gap, reject_sentence
from dactd.segmenter.segment import RecognizedSegment
from dactd.segmenter.sentence_segmenter import SentenceSegmenter
from dactd.segmenter.vad import VadFrame


def _raise_error(error: Exception) -> None:
    raise error


class StreamingPipeline:
    """Its final events depend on the frames alone: calling `get_partial` changes none of them.

    If `handle_error` returns, an exception costs one sentence, which is rejected.
    """

    def __init__(
        self, components: PipelineComponents, handle_error: Callable[[Exception], None] = _raise_error
    ) -> None:
        self._segmenter = SentenceSegmenter(components.segmenter_settings, components.recognizer, components.endpointer)
        self._classifier, self._fragments = SentenceClassifier(components), FragmentFilter(self._segmenter)
        self._handle_error = handle_error

    def push(self, frame: VadFrame) -> Iterator[Payload]:
        return self._run_segmenter(lambda: self._fragments.filter_events(self._segmenter.push(frame)))

    def flush(self, gap: Gap | None = None) -> Iterator[Payload]:
        """Ends the sentence in progress. It is rejected if `gap` cuts it."""
        return self._run_segmenter(lambda: self._fragments.flush(gap), gap)

    def get_partial(self) -> PartialDialogueAct | None:
        """A label for the sentence in progress, at most once for each decoding pass."""
        segment = self._segmenter.pop_partial()
        if segment is None or self._fragments.is_fragment(segment.offset + segment.start):
            return None
        return self._classifier.classify_partial(segment)

    def _run_segmenter(self, step: Callable[[], Iterable[FilteredEvent]], gap: Gap | None = None) -> Iterator[Payload]:
        """The segmenter runs now. Each sentence is classified when the result is iterated, so none delays another."""
        try:
            events = list(step())
        except Exception as error:
            self._handle_error(error)
            events = [*self._fragments.reject_after_error(), *self._fragments.flush(gap)]
        return map(self._to_payload, events)

    def _to_payload(self, event: FilteredEvent) -> Payload:
        self._classifier.reset_partials()
        if not isinstance(event, RecognizedSegment):
            return event
        try:
            return self._classifier.classify_sentence(event)
        except Exception as error:
            self._handle_error(error)
            return reject_sentence(event, "error")
