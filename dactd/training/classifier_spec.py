"""The parameters of an untrained classifier, which can be sent to a worker process."""

from dataclasses import dataclass

from dactd.classifiers.base import Classifier, get_classifier_class
from dactd.classifiers.crf import Decision, WordCRF


@dataclass(frozen=True)
class ClassifierSpec:
    name: str
    decision: Decision = "bayes"  # `decision` and `features` apply only to CRFs
    features: tuple[str, ...] | None = None

    @property
    def classifier_class(self) -> type[Classifier]:
        return get_classifier_class(self.name)

    def create_classifier(self) -> Classifier:
        if issubclass(classifier_class := self.classifier_class, WordCRF):
            return classifier_class(self.decision, self.features)
        return classifier_class()
