import argparse
import json
from dataclasses import asdict
from importlib import import_module

TIMED = ["decode", "encode", "end_to_end", "intake", "search", "train", "worklist"]
#: These have no peer, and most take many minutes, so they run only when named.
STUDIES = ["ablation", "evidence", "relevance", "sizing"]

parser = argparse.ArgumentParser(
    "python -m benchmarks", description="Time the product beside its peer, in one run."
)
parser.add_argument("name", nargs="?", choices=TIMED + STUDIES, help="default: every timing")
parser.add_argument("--json", action="store_true", help="print one JSON object a line")
arguments = parser.parse_args()

for name in [arguments.name] if arguments.name else TIMED:
    for result in import_module(f"benchmarks.{name}").run():
        print(json.dumps(asdict(result)) if arguments.json else result, flush=True)
