import datetime as dt
from pathlib import Path

import pytest

from mdmem import UsageError
from mdmem.routines.parse import routine_paths
from mdmem.store.git.repo import Repo

from support.repos import FILES, LOG, STATE, Clone, Hub, cli, git


def test_append_entries_amend_and_show(repo):
    added = repo.json("append", LOG, "-", "--title", "Piped", stdin="One.\r\nTwo.\r\n")
    assert added == repo.json("entries", LOG)[-1] == repo.json("show", added["id"])
    assert added == {
        "id": added["id"],
        "path": LOG,
        "line": 9,
        "date": "2026-03-10",
        "title": "Piped",
        "text": f"## 2026-03-10 — Piped\n<!-- mdmem id={added['id']} -->\nOne.\nTwo.\n",
        "body": "One.\nTwo.",
        "fields": {},
    }
    repo.cli("amend", added["id"], "Three.")
    assert "Two.\n\n## 2026-03-10 — Amends" in repo.cli("show", added["id"]).stdout
    assert repo.cli("show", STATE).stdout == FILES[STATE]


@pytest.mark.parametrize("text", ["- a bullet", "-7% today", "--- rule"])
def test_text_may_start_with_a_dash(repo, text):
    assert text in repo.json("append", LOG, text, "--title", text)["text"]


def test_a_path_can_be_given_from_a_subfolder(repo, monkeypatch):
    monkeypatch.chdir(repo.root / "memory")
    assert cli("append", "log.md", "Near.").returncode == 0
    assert "Near." in repo.saved(LOG)


def test_run_and_runs_in_json_and_their_exit_codes(repo):
    good = repo.cli("run", "note", "--command", repo.agent("add('Seen.'); print('Hello.')"))
    assert (good.returncode, good.stdout) == (0, "Hello.\n")
    assert repo.cli("run", "note", "--command", "true").returncode == 1
    runs = repo.json("runs")
    assert [(run["outcome"], run["reason"]) for run in runs] == [
        ("failed", "no-write"),
        ("ok", None),
    ]
    assert [run["commit"] for run in runs] == repo.git("rev-list", "-2", "main").split()
    assert repo.json("runs", runs[1]["id"]).items() >= runs[1].items()
    assert "Hello." in repo.cli("runs").stdout


def test_a_dry_run_prints_the_prompt_and_saves_nothing(repo):
    assert "Take a note." in repo.cli("run", "note", "--dry-run").stdout
    assert repo.git("rev-list", "--count", "main") == "1\n"


@pytest.mark.parametrize(
    ("args", "env", "code", "said"),
    [
        (["run", "noet", "--command", "true"], {}, 2, "Did you mean 'note'"),
        (["run", "note", "--harness", "claud"], {}, 2, "Did you mean 'claude'"),
        (["run", "note", "--command", "a 'b"], {}, 2, "quotes"),
        (["entries", "memory/lgo.md"], {}, 1, "Did you mean 'memory/log.md'"),
        (["show", "0123456789ab"], {}, 1, "No entry has the id"),
        (["amend", "0123456789ab", "x"], {}, 1, "No entry has the id"),
        (["append", LOG, " "], {}, 2, "no text"),
        (["append", LOG, "x"], {"MDMEM_NOW": "noon"}, 2, "ISO instant"),
        (["stauts"], {}, 2, "Did you mean 'status'"),
        (["status", "-C", "."], {}, 2, "goes before the command"),
        (["init", "memory/inner"], {}, 2, "part of the memory"),
        (["entries", LOG], {"PATH": "/nowhere"}, 1, "needs git"),
    ],
)
def test_bad_input_gets_a_clear_error(repo, args, env, code, said):
    done = repo.cli(*args, **env)
    assert (done.returncode, done.stdout) == (code, "")
    assert said in done.stderr


@pytest.mark.parametrize("folder", [".", "missing"])
def test_without_a_repo_it_says_how_to_get_one(tmp_path, folder):
    done = cli("-C", tmp_path / folder, "runs")
    assert done.returncode == 2
    assert "mdmem init" in done.stderr


@pytest.mark.parametrize(("template", "routines"), [("basic", 2), ("trading", 6)])
def test_a_template_is_committed_and_each_of_its_routines_reads(tmp_path, template, routines):
    assert cli("init", tmp_path / "new", "--template", template).returncode == 0
    new = Clone(tmp_path / "new")
    with Repo(new.root) as opened:
        names = routine_paths(opened.snapshot(opened.resolve("main")))
    assert (len(names), new.status()) == (routines, [])
    new.memory.append("memory/lessons.md", "Something to consolidate.")
    for name in names:
        assert ("<skill" in new.memory.prompt(name)) == (name != "consolidate")


def test_init_overwrites_nothing(repo):
    done = cli("init", repo.root)
    assert done.returncode == 2
    assert "already has CLAUDE.md" in done.stderr
    assert repo.status() == []


def test_init_in_an_existing_repo_commits_only_its_own_files(tmp_path):
    existing = Clone.create(tmp_path / "code", {"app.py": "x = 1\n"})
    existing.write({"app.py": "x = 2\n"})
    existing.git("add", "app.py")
    assert existing.cli("init").returncode == 0
    assert existing.status() == ["M  app.py"]


def test_init_in_a_clone_of_an_empty_remote(tmp_path):
    git(tmp_path, "init", "-q", "--bare", "hub.git")
    git(tmp_path, "clone", "-q", "hub.git", "new")
    new = Clone(tmp_path / "new")
    assert new.cli("init").returncode == 0
    assert "Journal" in new.saved("memory/journal.md")
    assert new.status() == []


def test_init_on_a_side_branch_says_where_the_files_went(tmp_path):
    code = Clone.create(tmp_path / "code", {"app.py": "x = 1\n"})
    Hub(code), code.git("switch", "-qc", "feature")
    assert "on origin/main. Your checkout is not" in code.cli("init").stdout


def test_a_new_memory_whose_remote_has_a_readme_is_told_to_pull_and_push(tmp_path):
    hub = Hub(Clone.create(tmp_path / "host", {"README.md": "# Mine\n"}))
    cli("init", tmp_path / "new")
    (new := Clone(tmp_path / "new")).git("remote", "add", "origin", str(hub.root))
    for args in (("append", "memory/lessons.md", "One."), ("adopt",), ("sync",)):
        assert "push" in new.cli(*args).stderr.lower()
    new.git("pull", "-q", "--rebase", "origin", "main"), new.git("push", "-q", "origin", "main")
    assert new.cli("append", "memory/lessons.md", "One.").returncode == 0


def test_a_script_that_the_workspace_lacks_is_named(repo):
    Path("agent.sh").write_text("true\n")
    assert (
        "has no agent.sh. Give its full path"
        in repo.memory.run("note", command="sh agent.sh").detail
    )


def test_a_new_desk_says_that_it_has_no_prices_for_today(tmp_path):
    cli("init", tmp_path / "desk", "--template", "trading")
    buy, run = (
        ("trade", "buy", "IBM", "1", "--reason", "Why not."),
        ("run", "midday", "--command", "true"),
    )
    for args in (buy, run, ("doctor",)):
        done = cli("-C", tmp_path / "desk", *args)
        assert "can't trade today" in done.stdout + done.stderr


def test_the_library_takes_a_date_and_refuses_what_it_cannot_use(repo):
    assert repo.memory.show(STATE, at=dt.date(2099, 1, 1)) == FILES[STATE]
    with pytest.raises(UsageError, match="one string"):
        repo.memory.run("note", command=["true"])
    with pytest.raises(UsageError, match="at least one"):
        repo.memory.runs(-1)
