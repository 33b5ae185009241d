"""Print the questions that dactd recognizes, using its client: python examples/questions.py [ENDPOINT]"""

import sys

from dactd import Client
from dactd.subscribers.messages import ActEvent, Loss, Restart

with Client(sys.argv[1:] or "tcp://127.0.0.1:5575", acts=["yes_no_question", "other_question"]) as client:
    for message in client:
        match message:
            case ActEvent():
                print(message.act, message.text, flush=True)
            case Loss() | Restart():
                print(message, file=sys.stderr)
