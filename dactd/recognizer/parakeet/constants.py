"""The dimensions of Parakeet TDT 0.6B v3, and the limits of its exported graphs."""

LAYER_COUNT, HEAD_COUNT, HEAD_WIDTH = 24, 8, 128
ENCODER_WIDTH = HEAD_COUNT * HEAD_WIDTH
CONVOLUTION_CONTEXT_FRAMES = 4  # on each side
DECODER_WIDTH = 640
DURATION_COUNT = 5  # a decoder step advances by 0 to 4 frames
MAX_SECONDS = 30  # of one encoder pass
MAX_PREFIX_FRAMES = 32
WORD_START = "▁"  # SentencePiece puts it before the first token of each word
STATE_LAYERS = (7, 15, 23)  # whose hidden states are features: for intonation, for meaning and for punctuation
