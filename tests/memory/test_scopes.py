"""A scope sees and changes nothing of its neighbours, by any method, tool, command or run."""

import inspect
import subprocess
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdmem import MdmemError, Memory, UsageError
from mdmem.config.scope import parse_scope

from support.repos import FILES, LOG, Clone

A, B = "memory/users/a", "memory/users/bertha"
USERS = {
    **FILES,
    "mdmem.toml": FILES["mdmem.toml"]
    + '"memory/users/*/log.md" = "log"\n"memory/users/*/now.md" = "state"\n',
    "routines/each.md": '---\nwrites: ["memory/users/*/log.md"]\n---\nTake a note.\n',
    "routines/pills.md": f"---\nscope: {B}  # Hers.\n---\nRemind her of the insulin.\n",
    f"{A}/now.md": "Takes no sugar.\n",
    f"{B}/now.md": "Takes insulin.\n",
    f"{B}/insulin-plan.md": "# Plan\n\nTakes insulin at noon.\n",
    f"{B}/CLAUDE.md": "Mind the insulin.\n",
    f"{B}/scan.png": b"\0insulin",
}


@pytest.fixture
def users(tmp_path):
    return Clone.create(tmp_path / "users", USERS)


def scoped(users, scope=A):
    return Memory.open(users.root, scope=scope)


@pytest.fixture
def neighbour(users):
    """Leaves the word insulin in each kind of record. Gives what names those records."""
    with scoped(users, B).routine("each") as run:
        entry = run.memory.append("log.md", "Lesson: insulin.", due="2020-01-01", about="insulin")
        item = run.memory.ask("More insulin?")
        run.message = "Took insulin."
    with pytest.raises(MdmemError, match="conflict"), scoped(users, B).edit("now.md") as file:  # noqa: PT012
        users.commit({f"{B}/now.md": "Takes more insulin.\n"})
        file.text = "Takes less insulin.\n"
    [conflict] = users.memory.entries("runs/conflicts.md")
    paths = [f"{B}/log.md", f"{B}/now.md", f"{B}/now.md:1", "../bertha/now.md", "runs/ledger.md"]
    return [entry.id, item.id, run.id, conflict.id, *paths, "runs/conflicts.md", "plan.md"]


def said(call, *args, **options):
    try:
        result = call(*args, **options)
        if hasattr(result, "__enter__"):
            with result as inside:
                return repr(vars(inside) if hasattr(inside, "__dict__") else inside)
        return repr(result)
    except MdmemError as error:
        return str(error)


def calls_of(function, names):
    """Yields arguments for a method or a tool: each name in turn, for all that it requires."""
    parameters = inspect.signature(function).parameters.values()
    required = [e for e in parameters if e.default is e.empty and e.kind != e.KEYWORD_ONLY]
    for name in names if required else [""]:
        yield [name if e is required[0] else "Text." for e in required]


def test_no_method_or_tool_shows_or_changes_a_neighbour(users, neighbour, caplog):
    memory, before = scoped(users), users.git("rev-parse", f"main:{B}")
    public = (name for name in dir(Memory) if name[0] != "_" and name not in ("open", "create"))
    functions = [*filter(callable, (getattr(memory, name) for name in public)), *memory.tools()]
    assert len(functions) > 55
    for function in functions:
        takes_words = function.__name__ in ("search", "ask", "tell")
        for args in calls_of(function, ["takes"] if takes_words else neighbour):
            assert "insulin" not in said(function, *args) + caplog.text, (function.__name__, args)
    assert users.git("rev-parse", f"main:{B}") == before
    assert [each.state for each in scoped(users, B).inbox(settled=True)] == ["open"]


def test_each_scope_has_its_own_records(users, neighbour):
    mine, theirs = scoped(users), scoped(users, B)
    assert (mine.runs(), mine.inbox(), mine.due(), mine.facts()) == ([], [], [], [])
    assert [len(each) for each in (theirs.runs(), theirs.inbox(), theirs.due())] == [1, 1, 1]
    assert theirs.runs()[0].commit == users.memory.runs()[0].commit
    for words in ("Took insulin.", "More insulin?", "Takes less insulin.", "Be careful."):
        assert words in theirs.prompt("each")
    for text in (mine.prompt("each"), mine.context(at="HEAD").text):
        assert ("Takes no sugar." in text, "insulin" in text, "PENDING" in text) == (1, 0, 0)
    assert mine.ask("More insulin?").id != theirs.inbox()[0].id
    assert "Takes insulin" not in said(mine.show, f"{B}/now.md", at="HEAD~4")
    assert theirs.run_prompt(theirs.runs()[0].id).matches


def test_a_new_scope_is_empty_and_takes_paths_from_either_end(users):
    memory = scoped(users, "memory/users/new")
    assert memory.search("takes") == []
    paths = {memory.append(each, "Hi.").path for each in ("log.md", "memory/users/new/log.md")}
    assert paths == {"memory/users/new/log.md"}
    assert 'add "memory/users/*/diary.md" = "log"' in said(memory.append, "diary.md", "Hi.")
    assert "outside the scope" in said(memory.append, LOG, "Hi.")


def test_a_link_does_not_lead_out(users):
    (users.root / A / "link.md").symlink_to("../bertha/now.md")
    users.commit({})
    assert "insulin" not in said(scoped(users).show, "link.md") + said(
        scoped(users).search, "takes"
    )


@pytest.mark.parametrize(
    "user",
    ["", "..", "../bertha", "a/../bertha", ".", "*", "a\\..", "a\n", "a\0", ".git", "archive"],
)
def test_a_hostile_id_in_a_path_is_refused(users, user):
    with pytest.raises(UsageError) as raised:
        scoped(users, f"memory/users/{user}")
    assert raised.value.code == "bad-scope"


@given(st.lists(st.text(min_size=1) | st.sampled_from(["a", "A", "a/b", ".."]), unique=True))
def test_each_id_gets_one_folder_of_its_own(ids):
    scopes = [parse_scope(("memory/users", each)) for each in ids]
    assert len({each.casefold() for each in scopes}) == len(ids)
    assert all(parse_scope(each) == each and each.count("/") == 2 for each in scopes)


def test_a_folder_inside_the_memory_points_to_scope(users):
    for folder in (A, "memory/users/new", "memory"):
        with pytest.raises(UsageError, match=f'scope="{folder}"'):
            Memory.open(users.root / folder)
    assert f"--scope {A}" in users.cli("-C", users.root / A, "search", "takes").stderr
    assert Memory.open(users.root / "skills").search("insulin")


def test_the_command_line_keeps_to_the_scope(users):
    assert [e["path"] for e in users.json("--scope", A, "search", "takes")] == [f"{A}/now.md"]
    assert users.json("--scope", A, "status")["error"]["code"] == "out-of-scope"
    assert "before the command" in users.cli("search", "takes", "--scope", A).stderr


def test_a_routines_scope_confines_its_workspace_and_its_commands(users, neighbour):
    users.commit({"routines/mine.md": f"---\nscope: {A}\nwrites: [{A}/log.md]\n---\nWrite.\n"})
    looks = "cat $(find . -type f -not -path './.git/*'); git log -p --all; mdmem search takes"
    agent = f"""
        import subprocess
        seen = subprocess.run({looks + "; mdmem runs; mdmem inbox; mdmem status"!r}, shell=True,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        open({str(users.out / "seen")!r}, "wb").write(seen.stdout)
        mdmem("append", "log.md", "Mine.")
        open("memory/stray.md", "w").write("Not mine.")
    """
    run = users.run(agent, "mine")
    seen = (users.out / "seen").read_text()
    assert ("Takes no sugar." in seen, "insulin" in seen, "PENDING" in seen) == (1, 0, 0)
    assert (run.scope, run.wrote) == (A, (f"{A}/log.md",))
    assert run.kept_out == (f"memory/stray.md: it is outside the scope {A}",)
    assert "insulin" not in users.memory.prompt("mine") + users.memory.context(routine="mine").text
    assert "There is no routine" in said(scoped(users, B).prompt, "mine")
    assert f"writes {LOG}, which is outside" in said(scoped(users).prompt, "note")


def test_runs_of_one_routine_in_two_scopes_do_not_wait(users):
    with scoped(users).routine("each") as one, scoped(users, B).routine("each") as other:
        one.memory.append("log.md", "One."), other.memory.append("log.md", "Other.")
    assert [(e.result.outcome, e.result.scope) for e in (one, other)] == [("ok", A), ("ok", B)]


def test_the_budget_counts_one_scopes_state(users):
    users.commit({f"memory/users/u{n}/now.md": "Word. " * 2000 for n in range(2)})
    with scoped(users).edit("now.md") as file:
        file.text += "Word. " * 2000
    with pytest.raises(MdmemError, match="budget"), scoped(users).edit("now.md") as file:
        file.text += "Word. " * 2000


@pytest.mark.parametrize("is_owner", [True, False])
def test_forgetting_a_scope_takes_its_records_and_copies(users, neighbour, is_owner):
    users.git("rm", "-q", "routines/pills.md", f"{B}/scan.png", f"{B}/CLAUDE.md"), users.commit({})
    scoped(users).append("log.md", "Tea.")
    assert scoped(users, B).search("insulin")
    users.memory.forget(B) if is_owner else scoped(users, B).forget(".")
    argv = ["/bin/sh", "-c", "PATH=/usr/bin:/bin grep -rilE 'insulin|bertha' * .git/mdmem"]
    assert subprocess.run(argv, cwd=users.root, capture_output=True, text=True).stdout == ""
    assert (scoped(users, B).runs(), len(users.memory.runs())) == ([], 1)
    assert [each.body for each in scoped(users).entries("log.md")] == ["Tea."]
    assert scoped(users, B).append("log.md", "Back again.").body == "Back again."


def test_a_routine_of_one_scope_is_hidden_from_the_others(users):
    assert "insulin" in scoped(users, B).show("routines/pills.md")
    assert "insulin" not in said(lambda: scoped(users).show("routines/pills.md"))
    assert "pills" not in said(lambda: scoped(users).prompt("pill"))
    users.memory.tell("Her dose is 12 units.", routine="pills")
    prompts = (
        scoped(users).prompt("each"),
        scoped(users).context().text,
        users.memory.prompt("pills"),
    )
    assert ["12 units" in each for each in prompts] == [False, False, True]


def test_forgetting_a_scope_names_the_files_that_stay(users, neighbour):
    staying = (f"{B}/CLAUDE.md", f"{B}/scan.png")
    assert scoped(users, B).forget(".", dry_run=True).other_files == staying
    assert (
        "and stay. Remove them with git, if they should not:\n  " + "\n  ".join(staying)
        in users.cli("forget", B, "--yes").stdout
    )


def test_forgetting_leaves_the_same_words_in_another_scopes_records(users):
    words = "Please cancel my subscription and delete my payment card details today."
    for scope in (A, B):
        with scoped(users, scope).routine("each") as run:
            entry, run.message = run.memory.append("log.md", words), f"You said: {words}"
            run.memory.ask(words)
    scoped(users, B).forget(entry.id)
    kept = [repr((scoped(users, e).runs(), scoped(users, e).inbox())).count(words) for e in (A, B)]
    assert kept == [3, 0]
    assert scoped(users, "memory/users/new").forget(".").entries == ()


@pytest.mark.parametrize("scope", [None, A])
def test_a_begun_run_takes_in_no_call_of_another_scope(users, scope):
    Memory.open(users.root, scope=scope).begin("each")
    other = scoped(users, B)
    assert (other.ask("Mine?").scope, other.append("log.md", "Mine.").body) == (B, "Mine.")
    assert "No run is open" in said(other.finish)
    assert "whole memory" in said(other.save)
    users.memory.append(f"{A}/log.md", "The agent's.")
    run = users.memory.finish()
    assert (run.outcome, run.wrote, run.record, run.kept_out) == ("ok", (f"{A}/log.md",), (), ())


def test_a_begun_run_keeps_no_copy_of_another_scopes_file(users):
    (memory := scoped(users)).begin("each")
    (users.root / B / "typed.md").write_text("Insulin at six.\n")
    memory.append("log.md", "Tea.")
    assert memory.finish().wrote == (f"{A}/log.md",)
    assert list((users.root / ".git").rglob("typed.md")) == []
    assert users.read(f"{B}/typed.md") == "Insulin at six.\n"


def test_a_number_or_a_uuid_is_an_id():
    given = (42, uuid.UUID(int=1))
    assert [parse_scope(("u", each)) for each in given] == [f"u/{each}" for each in given]
    for each in (None, True, "", object()):
        with pytest.raises(UsageError):
            parse_scope(("u", each))


def test_a_block_has_its_routines_scope_and_proposes_its_edits(users):
    users.commit({"routines/mine.md": f"---\nscope: {A}\nproposes: [{A}/now.md]\n---\nWrite.\n"})
    with users.memory.routine("mine") as run, run.memory.edit("now.md") as file:
        file.text, run.cost = "Takes honey.\n", "no figure"
    assert (run.memory.scope, run.result.outcome, run.result.cost) == (A, "ok", None)
    assert f"Your memory is the folder {A}" in run.prompt
    scoped(users).approve(run.result.asked[0])
    assert users.saved(f"{A}/now.md") == "Takes honey.\n"


def test_a_lesson_repeats_only_within_its_scope(users):
    lesson = "Lesson: check the dose twice before you answer."
    for day, scope in ((7, A), (8, B), (9, B)):
        scoped(users, scope).append("log.md", lesson, date=f"2026-03-0{day}")
    assert users.memory.inbox() == []
    scoped(users, B).append("log.md", lesson)
    assert [each.kind for each in scoped(users, B).inbox()] == ["repeat"]
