"""A year of a desk with a reckless agent, a failing broker, and kills at each step of an order.

Usage: reckless_year.py [YEAR] [SEED]. The storm and its auditor are in tests/support/storm.py.
"""

import datetime as dt
import sys
import time
from pathlib import Path

from bench import print_header, print_row, scratch

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.storm import Storm


def main(year: int = 2012, seed: int = 1) -> None:
    with scratch() as folder:
        storm, began = Storm(folder, seed), time.monotonic()
        faults = storm.blow(dt.date(year, 1, 1), dt.date(year, 12, 31))
    print_header("In the year", "Count")
    for what, count in sorted(storm.tally.items()):
        print_row(what, count)
    print_row("faults that the auditor found", len(faults))
    print(*faults, f"It took {time.monotonic() - began:.0f} s.", sep="\n")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
