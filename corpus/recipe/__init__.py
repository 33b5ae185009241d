"""Rebuilds the models in `assets/`. Run `python -m corpus.recipe --help` from the checkout."""

from huggingface_hub import constants

# transformers downloads through the hub's client, which overflows on a very large HF_HUB_ETAG_TIMEOUT.
constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 300)
