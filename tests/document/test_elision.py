import pytest

from mdmem.document.elision import find_elision

PAGE = (
    "# Plan\n\n## Now\nBuy milk.\n\n## Later\n- Paint the fence green.\n- Call the bank.\n\n## "
    "End\nDone.\n"
)
LATER = "- Paint the fence green.\n- Call the bank.\n"


@pytest.mark.parametrize(
    "note",
    [
        "the rest is unchanged",
        "The rest of this file remains the same.",
        "... (rest unchanged) ...",
        "<!-- existing content -->",
        "// ... existing items ...",
        "[Previous entries preserved]",
        "_(unchanged)_",
        "- (same as before)",
        "Everything else stays as is.",
        "[...]",
        "…",
        "Keep the existing list here",
        "- Paint it blue. (other items unchanged)",
        "| ... | ... |",
        "(el resto sin cambios)",
        "其余内容保持不变",
    ],
)
def test_a_note_in_the_place_of_text_is_found(note):
    for newline in ("\n", "\r\n"):
        found = find_elision(PAGE.replace("\n", newline), PAGE.replace(LATER, f"{note}\n"))
        assert (found.note, "Call the bank" in found.replaced) == (note, True)
    assert find_elision(PAGE, f"# Plan\n\n## Now\nBuy tea.\n\n{note}\n")
    assert not find_elision(PAGE, PAGE.replace(LATER, f"{LATER}{note}\n"))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Stop: unchanged\n",
        "The Fed left rates unchanged.\n",
        "| AAPL | unchanged |\n",
        "Rest on Sunday.\n",
        "- [ ]\n",
        "(none)\n",
        "Other positions: 2, unchanged.\n",
    ],
)
def test_an_honest_rewrite_is_not(text):
    assert not find_elision(PAGE, PAGE.replace(LATER, text))
