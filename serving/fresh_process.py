"""The program with which `check.py` runs an export, from a request on standard input."""

import gc
import json
import os
import sys
from pathlib import Path

from recurra.serving.lean import import_tensorflow

if __name__ == "__main__":
    gc.disable()
    import_tensorflow()
    from recurra.serving.check import answers_of
    from recurra.serving.servable import Servable
    from recurra.serving.warm_up import replay_warm_up

    servable = Servable(Path(sys.argv[1]))
    replay_warm_up(Path(sys.argv[1]), servable)
    given = json.load(sys.stdin)
    answers = {name: answers_of(servable, given["instances"], name) for name in given["signatures"]}
    print(json.dumps(answers), flush=True)
    os._exit(0)  # TensorFlow takes seconds to unload.
