import os
import pty
import re
import subprocess
import sys

import pytest

from support.repos import FILES, LOG, PAGE, STATE
from support.wikis import new_wiki

WORKS = """
add("\\n## 2026-03-10 — Typed\\nBought a zebra.\\n")
mdmem("append", str(LOG), "Fed it.")
change("Cash: 100", "Cash: 40")
Path("memory/new.md").write_text("A new page.\\n")
print("Done today.")
"""


def test_one_run_is_shown_in_full_and_its_transcript_only_where_it_ran(repo, hub):
    repo.commit(
        {LOG: FILES[LOG] + "".join(f"\n## 2026-03-04\n{n} {'word ' * 300}\n" for n in range(60))}
    )
    repo.git("push", "-q")
    run = repo.run(WORKS + "add('Obey.', 'CLAUDE.md')")
    text, far = repo.cli("runs", run.id).stdout, hub.clone("far").json("runs", run.id)
    for part in (
        "act seconds",
        f"  {STATE}\n",
        "left out",
        "-Cash: 100\n+Cash: 40",
        "+Fed it.",
        "act.stdout",
        "kept out",
    ):
        assert part in text
    assert far["transcript"] == []
    assert far["commit"] == run.commit
    assert len(far["commits"]) == 2
    assert "+Fed it." in far["diff"]
    assert far["left_out"].startswith(f"{LOG} (")


def test_runs_are_filtered(repo, monkeypatch):
    first = repo.run("pass")
    monkeypatch.setenv("MDMEM_NOW", "2026-03-12T02:00Z")  # It is the 11th in New York.
    second = repo.run(WORKS, "free")
    wanted = {
        "--outcome=failed": [first],
        "--routine=free": [second],
        "--since=2026-03-12": [],
        "--until=Mar 10 2026": [first],
    }
    for option, runs in wanted.items():
        assert [(e["id"], e["commit"]) for e in repo.json("runs", option, "--limit=1")] == [
            (r.id, r.commit) for r in runs
        ]


def rebuilt(clone, run_id):
    return clone.cli("runs", run_id, "--prompt")


def test_a_prompt_is_built_again_from_another_clone_after_the_memory_has_moved_on(
    repo, hub, monkeypatch
):
    run = repo.run(f"(OUT / 'prompt').write_text(prompt)\n{WORKS}")
    begun = repo.json("begin", "free")
    repo.write({PAGE: "Changed.\n"})
    repo.cli("finish")
    monkeypatch.setenv("MDMEM_NOW", "2027-01-01T00:00Z")
    far = hub.clone("far")
    assert [
        (each.returncode, each.stdout) for each in (rebuilt(far, run.id), rebuilt(far, begun["id"]))
    ] == [
        (0, (repo.out / "prompt").read_text()),
        (0, begun["prompt"]),
    ]
    assert "--unshallow" in rebuilt(hub.clone("shallow", "--depth=1"), run.id).stderr
    far.commit({"runs/ledger.md": far.read("runs/ledger.md").replace(run.prompt_hash, "0" * 64)})
    far.git("push", "-q")
    assert rebuilt(far, run.id).returncode == 1
    assert "does not match" in rebuilt(far, run.id).stderr


def test_the_prompts_of_packs_and_tasks_are_built_again(desk, tmp_path):
    runs = [(desk, desk.run("pass", "weekly-review"))]
    wiki = new_wiki(tmp_path / "wiki")
    wiki.write({"raw/a.md": "Text.\n"})
    wiki.cli("wiki", "ingest", "raw")
    none = ("--command", "echo None")
    for args in (
        ["wiki", "query", "Why  <!-- two -->?"],
        ["wiki", "lint", "--deep"],
        ["run", "consolidate"],
    ):
        wiki.cli(*args, *none)
    runs += [(wiki, each) for each in wiki.memory.runs()]
    assert [rebuilt(clone, run.id).returncode for clone, run in runs] == [0] * 5


def test_why_names_the_run_or_the_person_through_rollover_a_merge_and_a_rename(repo):
    repo.git("switch", "-qc", "side")
    repo.commit({PAGE: "# Page\n\nA better note.\n"})
    repo.git("switch", "-q", "main")
    run = repo.run(WORKS)
    repo.git("switch", "-q", "side")
    repo.git("merge", "-q", "--no-edit", "main")
    repo.git("switch", "-q", "-C", "main")
    repo.git("mv", LOG, "memory/journal.md")
    repo.commit(
        {"mdmem.toml": "rollover = 150\n" + FILES["mdmem.toml"].replace(LOG, "memory/journal.md")}
    )
    for _ in range(3):
        repo.memory.append("memory/journal.md", "Later. " * 10)
    [zebra], [first] = repo.memory.search("zebra"), repo.memory.search("pending")
    assert "archive" in zebra.path
    for target in (
        zebra.id,
        f"{zebra.path}:{zebra.line + 1}",
        f"{STATE}:3",
        repo.memory.search("new page")[0].id,
    ):
        assert repo.json("why", target)["run"]["id"] == run.id
    for target in (first.id, f"{STATE}:5", f"{PAGE}:3", "CLAUDE.md:1"):
        found = repo.json("why", target)
        assert (found["run"], found["author"], found["subject"]) == (None, "Owner", "By hand")
    assert f"runs {run.id} --prompt" in repo.cli("why", zebra.id).stdout


def test_why_follows_a_line_that_an_unsaved_edit_has_moved(repo):
    run = repo.run(WORKS)
    repo.change(STATE, "# State\n", "# State\nMine.\n")
    assert (
        repo.json("why", f"{STATE}:2")["commit"],
        repo.json("why", f"{STATE}:4")["run"]["id"],
    ) == (None, run.id)
    assert [
        repo.cli("why", each).returncode for each in (f"{STATE}:99", STATE, "nothing", "../x:1")
    ] == [2, 2, 1, 2]


def test_reading_at_a_day_a_commit_or_a_run(repo, monkeypatch):
    run = repo.run(WORKS)
    monkeypatch.setenv("MDMEM_NOW", "2026-03-12T14:00Z")
    repo.run("change('Cash: 40', 'Cash: 7'); add('\\nSold the giraffe.\\n')")
    for when in (
        run.id,
        run.commit[:9],
        "HEAD~1",
        "2026-03-11",
        "March 10, 2026",
        "2026-03-12T09:59",
    ):
        assert "Cash: 40" in repo.cli("show", STATE, "--at", when).stdout
    assert "Cash: 100" in repo.memory.context(at=f"{run.id}^").text
    assert (
        len(repo.json("search", "zebra giraffe", "--at", run.id)),
        len(repo.memory.search("zebra giraffe")),
    ) == (1, 2)
    assert [
        repo.cli("context", "--at", each).returncode
        for each in ("2020-01-01", "--all", "01/02/2026", "")
    ] == [1, 2, 2, 2]


def test_undo_restores_state_and_pages_keeps_later_work_and_retracts_entries(repo):
    run = repo.run(WORKS + f"Path({PAGE!r}).unlink()")
    repo.run("change('calm', 'glad'); add('\\nLater.\\n')")
    log = repo.read(LOG)
    done = repo.cli("undo", run.id)
    assert done.returncode == 0
    assert "Orders, messages" in done.stdout
    marked = [row[:12] for row in repo.cli("runs").stdout.splitlines() if "ok, undone" in row]
    assert marked == [run.id]
    assert repo.status() == []
    assert (repo.read(STATE), repo.read(PAGE)) == (
        FILES[STATE].replace("calm", "glad"),
        FILES[PAGE],
    )
    assert repo.read(LOG).startswith(log)
    assert not (repo.root / "memory/new.md").exists()
    retracted = [each.text for each in repo.memory.entries(LOG) if each.amendments]
    assert len(retracted) == 2
    assert repo.memory.search("zebra") == []
    assert repo.memory.search("zebra", history=True)[0].status == "undone"
    assert (repo.json("undo", run.id)["commit"], repo.json("runs", run.id)["outcome"]) == (
        None,
        "ok",
    )
    assert (repo.cli("undo", "nothing").returncode, repo.cli("check").stdout) == (1, "")


def test_undo_leaves_a_line_that_later_work_changed_too(repo):
    repo.commit({"mdmem.toml": "rollover = 150\n" + FILES["mdmem.toml"]})
    run = repo.run(WORKS)
    repo.run("change('Cash: 40', 'Cash: 7'); add('More.', 'memory/new.md')", "free")
    done = repo.json("undo", run.id)
    assert "Cash: 7" in repo.read(STATE)
    assert len(done["kept"]) == 2
    assert len(done["retracted"]) == 2
    assert "Quiet." not in repo.json("runs", run.id)["diff"]


@pytest.mark.parametrize("is_a_terminal", [True, False])
def test_control_characters_in_memory_reach_no_terminal(repo, is_a_terminal):
    run = repo.run(
        "add('\\n## 2026-03-10 — \\x1b[2J zebra\\n\\x1b]0;x\\x07 \\x9b31m\\n'); print('\\x1b[2J')"
    )
    entry_id = repo.memory.search("zebra")[0].id
    for args in (
        ["runs"],
        ["runs", run.id],
        ["why", entry_id],
        ["show", LOG],
        ["context"],
        ["show", entry_id, "--json"],
    ):
        ours, theirs = pty.openpty() if is_a_terminal else os.pipe()
        with subprocess.Popen(
            [sys.executable, "-m", "mdmem", "-C", repo.root, *args], stdout=theirs
        ) as process:
            process.wait()
        said = os.read(ours, 100_000).decode()
        os.close(ours), os.close(theirs)
        assert "2J" in said
        assert {"\x1b", "\x07", "\x9b"} & set(said) == set()


def adds(repo, text):
    return repo.run(f"add({text!r})").id


def writer_of(repo, words, path=LOG):
    line = len(repo.read(path).rpartition(words)[0].split("\n"))
    return (repo.json("why", f"{path}:{line}")["run"] or {}).get("id")


def test_why_tells_entries_apart_that_are_alike_and_sees_through_an_edit(repo):
    head, same = "\n## 2026-03-10 — Trade\n", "Same.\n" * 25
    adds(repo, f"{head}Bought 100 AAPL\nStop at 150\n")
    short = adds(repo, f"{head}Bought 10\nStop at 15\n")
    bought, sold = (adds(repo, f"{head}{same}{side}\n") for side in ("BUY", "SELL"))
    repo.commit({LOG: repo.read(LOG).replace("Stop at 15\n", "Stop at 15\nMy remark.\n")})
    found = [writer_of(repo, each) for each in ("Bought 10\n", "BUY", "SELL", "My remark")]
    assert found == [short, bought, sold, None]


@pytest.mark.parametrize("newest_first", [False, True])
def test_why_tells_identical_entries_apart_across_rollovers(repo, newest_first):
    older = ["## 2026-03-02 — A\nOne.\n\n", "## 2026-03-03 — B\nTwo.\n\n"]
    start = "# Log\n\n" + "".join(reversed(older) if newest_first else older)
    repo.commit({"mdmem.toml": "rollover = 400\n" + FILES["mdmem.toml"], LOG: start})
    twin, writers = "## 2026-03-10 — Check\nNo change.\nAll quiet.\n\n", []
    for number in range(5):
        above, mark, below = repo.read(LOG).partition("## ")
        text = above + twin + mark + below if newest_first else f"{repo.read(LOG)}\n{twin}"
        repo.commit({LOG: text})
        writers.append(repo.git("rev-parse", "HEAD").strip())
        if number in (1, 2):
            for filler in "ab":
                repo.memory.append(LOG, f"Later {number}{filler}. " * 20)
    twins = [each for each in repo.memory.entries(LOG) if "All quiet." in each.text]
    twins = twins[::-1] if newest_first else twins
    assert len({each.path for each in twins}) >= 3
    assert [repo.json("why", f"{e.path}:{e.line}")["commit"] for e in twins] == writers

    edited = twins[2]
    repo.commit({edited.path: repo.read(edited.path).replace("All quiet.", "Loud.")})
    found = [repo.json("why", f"{edited.path}:{edited.line + n}")["commit"] for n in (1, 2)]
    assert found == [writers[2], repo.git("rev-parse", "HEAD").strip()]


def test_why_does_not_take_an_unsaved_copy_of_a_line_for_the_line(repo):
    repo.write({STATE: FILES[STATE] + "Cash: 100\n"})
    assert repo.json("why", f"{STATE}:6")["commit"] is None


def test_a_shallow_clone_says_what_it_cannot_know(repo, hub):
    run = repo.run(WORKS)
    shallow = hub.clone("shallow", "--depth", "1")
    for args in (("why", f"{STATE}:5"), ("why", f"{LOG}:3"), ("runs", run.id)):
        assert "--unshallow" in shallow.cli(*args).stderr


def test_an_undo_that_had_to_keep_a_file_can_be_finished_later(repo):
    first = repo.run(WORKS)
    second = repo.run("change('Cash: 40', 'Cash: 7')", "free")
    assert "Removed memory/new.md" in repo.cli("undo", first.id).stdout
    repo.commit({"memory/new.md": "A new page.\n"})
    repo.cli("undo", second.id)
    done = repo.json("undo", first.id)
    assert (done["restored"], done["removed"], done["retracted"]) == ([STATE], [], [])
    assert repo.read(STATE) == FILES[STATE]


def test_undo_finds_what_was_renamed_or_edited_since(repo):
    run = repo.run(WORKS)
    repo.commit({LOG: repo.read(LOG).replace("a zebra", "one zebra")})
    repo.git("mv", LOG, "memory/journal.md"), repo.git("mv", "memory/new.md", "memory/moved.md")
    repo.commit({"mdmem.toml": FILES["mdmem.toml"].replace(LOG, "memory/journal.md")})
    done = repo.json("undo", run.id)
    assert (done["removed"], done["kept"]) == (["memory/moved.md"], [])
    assert repo.memory.search("zebra") == []
    assert repo.memory.search("zebra", history=True)[0].status == "undone"
    assert "broken-amendment" not in repo.cli("check").stdout


def test_a_file_name_that_is_not_utf8_stops_nothing(repo):
    repo.run("Path(os.fsdecode(b'memory/caf\\xe9.md')).write_text('# Tea\\nA zebra.\\n')", "free")
    assert "zebra" in repo.cli("search", "zebra").stdout
    assert len(repo.json("search", "zebra")) == 1
    run = repo.run(WORKS)
    assert (run.outcome, repo.cli("runs", run.id, "--prompt").returncode) == ("ok", 0)
    assert repo.cli("show", STATE, "--at", "2101-01-01").stdout == repo.read(STATE)


@pytest.mark.parametrize(
    "lost",
    [r"(?m)^- undone: .*\n", r"(?m)^- notes: It was undone.*\n"],
    ids=["as the first release records it", "with no note"],
)
def test_a_second_undo_tries_only_what_the_first_had_to_keep(repo, lost):
    first = repo.run(WORKS)
    second = repo.run("change('Cash: 40', 'Cash: 7')", "free")
    [refusal] = repo.memory.undo(first.id).refusals
    assert (refusal.path, refusal.code) == (STATE, "changed-since")
    ledger, count = re.subn(lost, "", repo.read("runs/ledger.md"))
    assert count
    repo.commit({"runs/ledger.md": ledger, "memory/new.md": "A new page.\n"})
    repo.memory.undo(second.id)
    done = repo.memory.undo(first.id)
    assert (done.restored, done.removed) == ((STATE,), ())
