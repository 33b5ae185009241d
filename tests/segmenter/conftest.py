import pytest

from tests.harness.streams import run_pipeline, select_acts


@pytest.fixture(params=["offline", "streaming"])
def label_audio(request, labeller):
    if request.param == "offline":
        return labeller.label_array
    return lambda audio: select_acts(run_pipeline(labeller.components, [audio]))
