"""The UDPipe implementation of the Parser protocol."""

from collections.abc import Sequence
from pathlib import Path

from ufal import udpipe

from dactd.errors import DactdError
from dactd.syntax.base import Token
from dactd.utils.filesystem import compute_checksum


class UDPipeParser:
    def __init__(self, path: Path) -> None:
        self._model = udpipe.Model.load(str(path))
        if self._model is None:
            raise DactdError(f"{path} is missing or is not a valid UDPipe model. Check `model` under [parser].")
        self.identity = f"udpipe-{compute_checksum(path)[:8]}"

    def parse(self, forms: Sequence[str]) -> tuple[Token, ...]:
        sentence, error = udpipe.Sentence(), udpipe.ProcessingError()
        for form in forms:
            sentence.addWord(form)
        if not (self._model.tag(sentence, "", error) and self._model.parse(sentence, "", error)):
            raise DactdError(f"The UDPipe model cannot parse: {error.message} Use one with a tagger and a parser.")
        return tuple(
            Token(word.form, word.lemma, word.xpostag, word.head, word.deprel.partition(":")[0])
            for word in list(sentence.words)[1:]
        )
