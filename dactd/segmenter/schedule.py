"""When an utterance is decoded. It depends on the VAD's frames alone, never on the machine's speed."""

# All in VAD frames.
PAUSE_PASS_FRAMES = (2, 10, 22)  # into a pause; the later passes catch a soft ending that the VAD missed
MIN_INTERVAL_FRAMES = 6
INTERVAL_FRAMES = 32
INTERVAL_AFTER_PAUSE_FRAMES = 18  # the next word often decides whether the pause ended a sentence


class DecodingSchedule:
    def __init__(self) -> None:
        self._frames_since_pass, self._interval = -1, INTERVAL_FRAMES
        self._is_pause_pass_due = False

    def advance(self, silence_frame_count: int) -> bool:
        """Whether a decoding pass follows this frame."""
        self._frames_since_pass += 1
        is_pause = silence_frame_count > 0
        self._is_pause_pass_due = (self._is_pause_pass_due and is_pause) or silence_frame_count in PAUSE_PASS_FRAMES
        if is_pause and not self._is_pause_pass_due:
            return False
        if self._frames_since_pass < (MIN_INTERVAL_FRAMES if is_pause else self._interval):
            return False
        self._frames_since_pass, self._is_pause_pass_due = 0, False
        self._interval = INTERVAL_AFTER_PAUSE_FRAMES if is_pause else INTERVAL_FRAMES
        return True
