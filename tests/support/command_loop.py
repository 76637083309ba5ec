"""Runs `ease` commands from standard input, in whichever release is installed. After each, prints its exit status."""

import json
import os
import sys

from ease_pipeline import cli

for line in sys.stdin:
    request = json.loads(line)
    os.environ["EASE_DATABASE_URL"] = request["url"]
    sys.argv[1:] = request["arguments"]
    print(cli._run(), flush=True)
os._exit(0)
