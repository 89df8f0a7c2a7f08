"""`wiki lint` on generated wikis of 1,000 to 10,000 pages, each with five links and a source."""

import sys
from pathlib import Path

from bench import medians, print_header, print_row, scratch

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.wikis import generate


def main() -> None:
    print_header("Pages", "Planted faults found", "Others", "Time", "For each page")
    with scratch() as folder:
        for count in (1000, 3000, 10_000):
            wiki, faults = generate(folder / str(count), count)
            wiki.cli("adopt")
            found = {(f["kind"], f["path"], f["line"]) for f in wiki.json("wiki", "lint")}
            [time] = medians([lambda wiki=wiki: wiki.cli("wiki", "lint")], 3)
            planted = f"{len(found & faults)} of {len(faults)}"
            print_row(
                f"{count:,}",
                planted,
                len(found - faults),
                f"{time:.1f} s",
                f"{time / count * 1000:.2f} ms",
            )


if __name__ == "__main__":
    main()
