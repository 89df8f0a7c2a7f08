import pytest

from mdmem import Memory
from mdmem.store.branch.home import HomeBranch
from mdmem.store.git.repo import Repo
from mdmem.store.locks.lock_set import LockSet, held_locks
from mdmem.store.locks.owner import LockOwner
from mdmem.store.write.pending import queue as pending

from support.remotes import fail_requests, findings, take_down, undelivered
from support.repos import FILES, LOG, STATE, Clone, Hub, git


@pytest.fixture
def home(repo, hub):
    with Repo(repo.root) as opened:
        yield lambda: HomeBranch(opened)


def locked(home):
    locks = LockSet(home, LockOwner.here("abc", "a test"), [STATE])
    locks.acquire(5, lambda run: False)
    return locks


def spend(clone):
    with clone.memory.edit(STATE) as file:
        file.text = file.text.replace("100", "90")


@pytest.mark.parametrize(
    ("service", "number"), [*(("upload-pack", n) for n in range(1, 7)), ("receive-pack", 1)]
)
def test_one_failed_request_leaves_the_lease_on_and_the_state_fresh(
    repo, hub, home, service, number
):
    spend(hub.clone("other"))
    fail_requests(repo, service, number)
    opened = home()
    locks = locked(opened)
    assert (locks.leased, locks.note) == ([STATE], None)
    assert b"Cash: 90" in pending.latest(opened).read(STATE)
    assert "refs/mdmem/locks/" in hub.git("for-each-ref")
    locks.release()
    assert "locks" not in hub.git("for-each-ref")


def test_a_lease_does_not_count_if_the_state_could_not_be_fetched_under_it(repo, hub, home):
    fail_requests(repo, "upload-pack", 1, 2, 3)
    locks = locked(home())
    assert locks.leased == []
    assert "local locks only" in locks.note
    locks.release()
    assert "locks" not in hub.git("for-each-ref")


def test_two_memories_in_one_repo_have_leases_and_waiting_saves_of_their_own(tmp_path):
    files = {f"{name}/{path}": text for name in "ab" for path, text in FILES.items()}
    hub = Hub(project := Clone.create(tmp_path / "project", files))
    with Repo(project.root / "a") as a, Repo(project.root / "b") as b:
        first = locked(HomeBranch(a))
        assert (len(held_locks(HomeBranch(a))), held_locks(HomeBranch(b))) == (1, [])
        second = locked(HomeBranch(b))
        assert hub.git("for-each-ref").count("/locks/") == 2
        first.release()
        second.release()
    bring_back = take_down(hub)
    memories = {name: Memory(project.root / name) for name in "ab"}
    for name, memory in memories.items():
        undelivered(memory.append, LOG, f"Offline in {name}.")
    bring_back()
    for memory in memories.values():
        memory.sync()
    assert [hub.saved(f"{name}/{LOG}").count(f"Offline in {name}.") for name in "ab"] == [1, 1]


def test_a_waiting_edit_that_met_the_same_edit_is_a_conflict(repo, hub):
    other = hub.clone("other")
    hub.hook("update", 'case "$1" in refs/heads/*) exit 1;; esac')
    undelivered(spend, repo)
    hub.hook("update", "true")
    spend(other)
    repo.memory.sync()
    assert "Cash: 90" in hub.saved("runs/conflicts.md")


@pytest.mark.parametrize("copy", [["cherry-pick"], ["merge", "--squash"]])
def test_a_waiting_edit_that_someone_has_copied_over_is_no_conflict(repo, hub, copy):
    hub.hook("update", 'test "$1" != refs/heads/main')
    branch = undelivered(spend, repo).partition("remote's branch ")[2].split(". ")[0]
    hub.hook("update", "true")
    other = hub.clone("other")
    other.memory.append(LOG, "Meanwhile.")
    other.git(*copy, f"origin/{branch}")
    other.git("commit", "-q", "--no-edit", check=False)
    other.git("push", "-q")
    merged = hub.git("rev-parse", "main")
    repo.memory.sync()
    assert hub.git("rev-parse", "main") == merged
    assert "Cash: 90" in hub.saved(STATE)


def test_reads_merge_the_waiting_saves_once_for_each_tip(repo, hub, monkeypatch):
    other = hub.clone("other")
    bring_back = take_down(hub)
    undelivered(repo.memory.append, LOG, "Offline.")
    bring_back()

    def commits():
        kinds = repo.git("cat-file", "--batch-all-objects", "--batch-check=%(objecttype)")
        return kinds.count("commit")

    for number in range(2):
        other.memory.append(LOG, f"Online {number}.")
        repo.git("fetch", "-q")
        before = commits()
        for minute in range(3):  # At the same time, a second merge would give the same commit.
            monkeypatch.setenv("MDMEM_NOW", f"2026-03-10T15:0{minute}:00Z")
            text = repo.memory.context().text
            assert "Offline." in text
            assert f"Online {number}." in text
        assert commits() == before + 1


@pytest.fixture
def silent(repo, hub, monkeypatch):
    """Makes the remote hang, and gives a function that counts the requests."""
    monkeypatch.setattr("mdmem.store.git.remote._TIMEOUT", 0.5)
    monkeypatch.setattr("mdmem.store.git.remote._SHORT_TIMEOUT", 0.5)
    calls = repo.out / "calls"
    for service in ("uploadpack", "receivepack"):
        repo.git("config", f"remote.origin.{service}", f"echo >> {calls}; sleep 60; true")
    return lambda: len(calls.read_text())


@pytest.mark.parametrize(
    "command",
    [
        lambda repo: repo.run("add('Seen.')"),
        lambda repo: undelivered(spend, repo),
        findings,
    ],
    ids=["run", "edit", "status"],
)
def test_a_silent_remote_costs_one_time_out(repo, silent, command):
    command(repo)
    assert silent() == 1


def test_later_commands_wait_only_briefly_for_a_remote_that_was_silent(silent, home, monkeypatch):
    home().fetch()
    monkeypatch.setattr("mdmem.store.git.remote._TIMEOUT", 600)
    monkeypatch.setattr("mdmem.store.git.remote._PROBE", 1)
    (later := home()).fetch()
    assert "no answer in 1 s" in later.fetch_error


def test_a_long_command_asks_a_silent_remote_again_later(repo, silent, home, monkeypatch):
    monkeypatch.setattr("mdmem.store.git.remote._REST", 0)
    opened = home()
    opened.fetch()
    assert "no answer" in opened.fetch_error
    repo.git("config", "--unset", "remote.origin.uploadpack")
    opened.fetch()
    assert opened.fetch_error is None


@pytest.mark.parametrize("login", ["plainwordsonly", "me:open%2Fsesame", "me:open/sesame"])
def test_the_remotes_own_credentials_are_in_no_message_or_commit(repo, hub, login):
    """Ssh stands in for any helper that repeats the URL, or its parts, when it fails."""
    url = f"ssh://{login}@host.invalid/memory.git"
    repo.git("remote", "set-url", "origin", url)
    said = f"no password for {url}, and open/sesame is wrong" if ":" in login else f"{url} {login}"
    repo.git("config", "core.sshCommand", f"echo '{said}' >&2; exit 1; true")
    run = repo.run("add('Seen.')")
    saved = git(repo.root, "log", "-p", "--all")
    assert "host.invalid" in run.detail
    assert "host.invalid" in saved
    assert not [each for each in ("plainwordsonly", "sesame") if each in saved + repr(run)]
