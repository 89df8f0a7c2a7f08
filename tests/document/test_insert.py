import datetime as dt

import pyromark
import pytest
from hypothesis import given

from mdmem.document.encoding import newline_of

from support.logs import SAVED_AS, SHAPES, TODAY, any_log, appended, hostile_text, ids, parse

MARKER = "<!-- mdmem id=0123456789ab -->"


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ("empty", f"## 2026-03-10 — Fog\n{MARKER}\nThick.\n"),
        ("headings", f"Dry.\n\n## 2026-03-10 — Fog\n{MARKER}\nThick.\n"),
        ("separated", f"```\n\n---\n\n## 2026-03-10 — Fog\n{MARKER}\nThick.\n"),
        ("newest first", f"# Journal\n\n## 2026-03-10 — Fog\n{MARKER}\nThick.\n\n## 2026-03-03"),
        ("yearless", f"Slush.\n\n### 2026-03-10 — Fog\n{MARKER}\nThick.\n"),
        ("bullets", f"Sun\n- [2026-03-10] **Fog:** Thick. {MARKER}\n"),
        ("bullets newest first", f"\n- 2026-03-10: **Fog:** Thick. {MARKER}\n- 2026-03-03"),
        ("table", f"Sun |\n| 2026-03-10 |  | **Fog:** Thick. {MARKER} |\n\nKept"),
        ("empty table", f"---|\n| 2026-03-10 |  | **Fog:** Thick. {MARKER} |\n"),
    ],
)
def test_an_append_follows_the_logs_shape_and_order(shape, expected):
    text = appended(SHAPES[shape], "Thick.", "Fog")
    assert expected in text
    assert parse(text).oldest_first[-1].entry.title == "Fog"


def test_a_row_given_as_text_fills_the_columns():
    assert f"| 2026-03-10 | white | Fog {MARKER} |\n" in appended(
        SHAPES["table"], "| white | Fog |"
    )


def test_a_log_with_one_entry_goes_by_what_its_preamble_says():
    text = appended("# Reviews\n\nNewest first.\n\n## 2026-03-02\nOld.\n", "New.")
    assert text.index("New.") < text.index("Old.")


@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_an_append_to_each_sample_keeps_its_entries(samples, saved_as):
    for path in samples.glob("*.md"):
        before = SAVED_AS[saved_as](path.read_text())
        after = parse(appended(before, "One.\nTwo.", "Note"), dt.date(2026, 3, 10))
        old = [(each.entry.id, each.entry.date) for each in parse(before).oldest_first]
        new = [(each.entry.id, each.entry.date) for each in after.oldest_first]
        assert new == [*old, ("0123456789ab", TODAY)], path.name


@given(any_log, hostile_text, hostile_text, hostile_text)
def test_no_text_can_split_swallow_or_forge_an_entry(log, title, body, next_body):
    once = appended(log, f"{body}\nend", title, "first")
    twice = appended(once, f"start\n{next_body}", "", "second")
    after = [record.entry for record in parse(twice).oldest_first]
    assert [entry.id for entry in after] == [
        *(record.entry.id for record in parse(log).oldest_first),
        *["first", "second"],
    ]
    assert [(entry.date, entry.amends) for entry in after[-2:]] == [(TODAY, None)] * 2
    assert "end" in after[-2].text
    assert "start" in after[-1].text


@given(any_log, hostile_text)
def test_an_append_only_inserts_and_uses_the_logs_line_ends(log, body):
    after = appended(log, body)
    split = next((i for i, (a, b) in enumerate(zip(log, after, strict=False)) if a != b), len(log))
    assert after.endswith(log[split:])
    if newline_of(log) == "\r\n":
        assert after.count("\n") == after.count("\r\n")
    else:
        assert "\r" not in after


@given(hostile_text)
def test_a_markdown_renderer_sees_the_same_entries(body):
    text = appended(appended(SHAPES["headings"], body, "A", "first"), "x", "B", "second")
    assert "<h2>2026-03-10 — B</h2>" in pyromark.html(text)


def test_code_and_subheadings_stay_as_they_were_written():
    body = "### Plan\n```sh\n# fetch\n## 2026-01-01\n```\n<!-- aside -->"
    assert body in appended(SHAPES["headings"], body)


def test_a_hand_written_entry_after_an_append_is_its_own_entry():
    text = appended(SHAPES["headings"], "```\nopen") + "\n## 2026-03-11\n```\ncode\n```\n"
    assert len(ids(text)) == 4
