"""Checks Paddle's names against Oarlock's, and builds the API reference."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import oarlock
from conformance.names import inventory, reference, signatures, verdicts

ROOT = Path(__file__).parents[2]
MISSING_PAGE = ROOT / "docs" / "missing-names.md"
REQUIRED_SHARE = 0.95


def ask_paddle(python):
    """Its names, each with its signature in words."""
    command = [python, "-W", "ignore", "-m", inventory.__name__]
    answer = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
    return {inventory.Name(*entry): signature for entry, signature in json.loads(answer)}


def explain(entry, fault, theirs):
    if fault == verdicts.OTHER_SIGNATURE:
        member = getattr(inventory.owner_of(entry.module), entry.name)
        parameters = signatures.parameters_of(member, entry.module == inventory.TENSOR)
        ours = "(...)" if parameters is None else signatures.text_of(parameters)
        print(f"{entry.module}.{entry.name}\n  Paddle:  {theirs}\n  Oarlock: {ours}")
    elif fault == verdicts.NO_DEEP_PATH:
        print(f"{entry.module}.{entry.name} is not in {entry.home}")


def main():
    parser = argparse.ArgumentParser(prog="python -m conformance.names", description=__doc__)
    parser.add_argument("--paddle", metavar="PYTHON", help="ask Paddle, not only its recording")
    parser.add_argument("--write", action="store_true", help="renew the committed files")
    parser.add_argument("--reference", metavar="DIR", type=Path, help="write the reference here")
    options = parser.parse_args()
    oarlock.as_paddle()

    theirs = ask_paddle(options.paddle) if options.paddle else {}
    faults = {entry: verdicts.fault_of(entry) for entry in sorted(theirs or inventory.recorded())}
    for entry in sorted(theirs):
        explain(entry, faults[entry], theirs[entry])
    print(reference.summary(faults))
    if options.reference:
        options.reference.mkdir(parents=True, exist_ok=True)
        for name, text in reference.pages(faults).items():
            (options.reference / name).write_text(text, encoding="utf-8")

    committed = {
        inventory.RECORDING: inventory.text_of(faults),
        MISSING_PAGE: reference.missing_page(faults),
    }
    for path, text in committed.items():
        if options.write:
            path.write_text(text, encoding="utf-8")
        elif path.read_text(encoding="utf-8") != text:
            return f"{path.relative_to(ROOT)} is out of date: --write renews it"
    if list(faults.values()).count(None) < REQUIRED_SHARE * len(faults):
        return f"Fewer than {REQUIRED_SHARE:.0%} of the names work"
    return 0


if __name__ == "__main__":
    sys.exit(main())
