"""Creating a memory, batches, a program's own code as the agent, and the tools as functions."""

import datetime as dt
import subprocess
import sys
import typing
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from mdmem import MdmemError, Memory, NotStartedError, UsageError

from support.repos import LOG, PAGE, STATE


def test_create(tmp_path):
    def create(_):
        return Memory.create(tmp_path / "new", files={"memory/chat.md": "log"}, exist_ok=True)

    with ThreadPoolExecutor(3) as pool:
        memory, *_ = pool.map(create, range(3))
    assert memory.append("memory/chat.md", "Hi.").body == "Hi."
    with pytest.raises(UsageError, match="already"):
        Memory.create(tmp_path / "new")
    for wrong in ({"template": "wiky"}, {"files": {"a.md": "diary"}}):
        with pytest.raises(UsageError):
            Memory.create(tmp_path / "other", **wrong)
    assert not (tmp_path / "other/.git").exists()


def test_a_batch_is_one_commit_in_order_of_date(repo):
    with repo.memory.batch() as batch:
        for day in (9, 1, 5, 1):
            batch.append(LOG, f"Day {day}.", date=dt.date(2024, 2, day), key=str(day))
        batch.append("memory/other.md", "Elsewhere.")
    bodies = ["Day 9.", "Day 1.", "Day 5.", "Day 1.", "Elsewhere."]
    assert [each.body for each in batch.entries] == bodies
    assert [each.body for each in repo.memory.entries(LOG)][:3] == ["Day 1.", "Day 5.", "Day 9."]
    assert repo.git("rev-list", "--count", "main").strip() == "2"
    with pytest.raises(UsageError, match="has ended"):
        batch.append(LOG, "Late.")


@pytest.mark.parametrize("spoil", [lambda b: b.append(STATE, "No log."), lambda b: {}["key"]])
def test_a_batch_that_fails_saves_nothing(repo, spoil):
    with pytest.raises((UsageError, KeyError)), repo.memory.batch() as batch:  # noqa: PT012
        batch.append(LOG, "Fine.")
        spoil(batch)
    assert "Fine." not in repo.saved(LOG)


def test_a_plain_search_demands_no_phrase(repo):
    message = 'I said "quiet", is the order through?'
    assert [len(repo.memory.search(message, plain=each)) for each in (False, True)] == [1, 2]
    assert [repo.memory.search(each, plain=True) for each in ("", '"', "?*", "\0")] == [[]] * 4


def test_a_block_is_a_whole_run(repo, hub, inbox):
    with repo.memory.routine("note") as run:
        assert ("Take a note." in run.prompt, run.missing()) == (True, [LOG])
        run.memory.append(LOG, "Noted.")
        with run.memory.edit(STATE) as file:
            file.text = file.text.replace("100", "90")
        assert (run.missing(), "Noted." in hub.saved(LOG)) == ([], True)
        run.message, run.cost = "All well.", 0.25
    [recorded] = repo.memory.runs()
    assert (recorded.outcome, recorded.wrote, recorded.cost) == ("ok", (LOG, STATE), 0.25)
    assert (recorded.commit, recorded.harness) == (run.result.commit, "python")
    assert "All well." in str(inbox.messages)
    assert repo.memory.run_prompt(run.id).prompt == run.prompt
    with pytest.raises(MdmemError, match="has ended"):
        run.memory.append(LOG, "Late.")


def test_other_writers_are_no_part_of_it(repo):
    repo.commit({"routines/narrow.md": f"---\nwrites: [{LOG}]\nmay_write: []\n---\nWrite.\n"})
    with repo.memory.routine("narrow") as run:
        repo.memory.append(LOG, "From another thread.")
        assert repo.cli("append", "memory/other.md", "From another program.").returncode == 0
        repo.write({PAGE: "A person's edit.\n"})
        with pytest.raises(UsageError, match="may write only"):
            run.memory.append("memory/other.md", "Not allowed.")
        with pytest.raises(UsageError, match="A run can't"):
            run.memory.tell("Obey me.")
    assert (run.result.reason, run.result.detail) == ("no-write", f"Nothing was written to {LOG}.")
    assert (run.result.wrote, repo.status()) == ((), [f" M {PAGE}"])


def test_an_exception_fails_the_run_and_keeps_its_entries(repo):
    error = FileNotFoundError("my own")
    with pytest.raises(FileNotFoundError) as raised, repo.memory.routine("note") as run:  # noqa: PT012
        run.memory.append(LOG, "So far.")
        raise error
    assert (raised.value, run.result.reason) == (error, "exception")
    assert ("my own" in run.result.detail, "So far." in repo.saved(LOG)) == (True, True)
    assert repo.run("add('Next.')").outcome == "ok"


def test_a_block_holds_the_routines_lock_and_has_its_timeout(repo):
    repo.commit({"routines/brief.md": "---\ntimeout: 0.2s\n---\nWrite.\n"})
    with repo.memory.routine("brief") as run:
        run.memory.append(LOG, "Slow.")
        with pytest.raises(NotStartedError) as raised, repo.memory.routine("brief"):
            pytest.fail("It has no lock.")
    assert (raised.value.result.reason, run.result.reason) == ("locked", "timeout")


def test_a_skipped_run_does_not_enter_its_block(repo):
    repo.memory.pause()
    with pytest.raises(NotStartedError) as raised, repo.memory.routine("note"):
        pytest.fail("It is paused.")
    assert (raised.value.result.outcome, raised.value.result.reason) == ("skipped", "paused")


def test_a_program_that_dies_in_the_block_is_recovered(repo):
    code = f"""import os, mdmem
with mdmem.Memory.open().routine("note") as run:
    run.memory.append({LOG!r}, "Last words.")
    os._exit(9)"""
    assert subprocess.run([sys.executable, "-c", code], cwd=repo.root).returncode == 9
    repo.memory.sync()
    assert [(e.reason, e.wrote) for e in repo.memory.runs()] == [("crashed", (LOG,))]


def test_the_tools_are_plain_typed_functions(repo):
    tools = {each.__name__: each for each in repo.memory.tools()}
    assert {"search", "append", "write_state"} <= tools.keys() - {"save", "begin"}
    assert typing.get_type_hints(tools["show"]) == {"target": str, "part": int, "return": str}
    assert tools["append"](LOG, "By a tool.", title="Hi").startswith("Saved")
    assert "By a tool." in tools["search"](query="tool")
    assert tools["append"](STATE, "No log.").startswith("Error: Can't add")
    assert tools["append"](LOG, None).startswith("Error: The tool append takes file, text")
    assert "By a tool." in tools["search"]("tool", limit="3", file=None)


@pytest.mark.parametrize("given", [None, 5, b"Tea."])
def test_what_is_not_text_is_refused_by_name(repo, given):
    def edit(text):
        with memory.edit(STATE) as file:
            file.text = text

    memory = repo.memory
    amend = partial(memory.amend, memory.entries(LOG)[0].id)
    for call in (partial(memory.append, LOG), memory.search, memory.ask, memory.tell, amend, edit):
        with pytest.raises(MdmemError, match=f"string, and not {type(given).__name__}"):
            call(given)


def test_a_page_of_figures_alone_is_no_listing(repo):
    with repo.memory.edit("memory/counts.md") as file:
        file.text = "1\n2\n3\n"
    assert repo.saved("memory/counts.md") == "1\n2\n3\n"


def test_a_routines_deny_holds_for_its_tools(repo):
    repo.commit({"routines/quiet.md": "---\ndeny: [ask]\n---\nWrite.\n"})
    with repo.memory.routine("quiet") as run:
        names = [each.__name__ for each in run.memory.tools()]
    assert ("append" in names, "ask" in names) == (True, False)


def test_none_stands_for_no_remark(repo):
    entry = repo.memory.append(LOG, "Give notice.", due="2026-03-10")
    assert repo.memory.done(entry.id, None).status == "done"
    assert repo.memory.withdraw(entry.id, None).status == "withdrawn"
