"""The labels, in the order of every probability vector."""

ACTS = ("statement", "order", "yes_no_question", "other_question")
QUESTION_ACTS = ("yes_no_question", "other_question")
ACT_LETTERS = dict(zip("SOYQ", ACTS, strict=True))

FUNCTIONS = (
    "inform", "agree", "disagree", "request", "suggest", "ask", "check",
    "greet", "goodbye", "thank", "apologize", "exclaim", "hesitate",
)  # fmt: skip

# The function reported by a model that predicts only acts.
DEFAULT_FUNCTIONS = dict(zip(ACTS, ("inform", "request", "ask", "ask"), strict=True))
