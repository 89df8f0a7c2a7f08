"""Saves and runs over smart HTTP: how many calls they make, and what a failing request does."""

import os

import pytest

from mdmem import MdmemError

from support.desks import Desk
from support.http_remote import AFTER, BEFORE, Host, hosting
from support.remotes import findings, undelivered
from support.repos import LOG, STATE, Hub

POST = "POST git-receive-pack"


@pytest.fixture
def host(tmp_path):
    with hosting(Host(tmp_path)) as host:
        yield host


def on_host(hub, host, name="clone"):
    clone = hub.clone(name)
    clone.git("remote", "set-url", "origin", f"{host.url}/hub.git")
    return clone


@pytest.fixture
def clone(hub, host):
    return on_host(hub, host)


def leases(hub):
    return hub.git("for-each-ref", "--format=%(refname)", "refs/mdmem", "refs/heads/mdmem").split()


def test_an_append_is_one_push_when_nothing_has_moved(repo, hub, host, clone):
    clone.memory.append(LOG, "First.")
    assert host.calls == ["push"]
    repo.memory.append(LOG, "Second.")
    clone.memory.append(LOG, "Third.")
    assert host.calls == ["push", "push", "read", "push"]
    assert [each.body for each in clone.memory.entries(LOG)][-3:] == ["First.", "Second.", "Third."]
    assert (hub.saved(LOG), clone.status()) == (clone.read(LOG), [])


def test_a_run_is_four_calls_and_one_for_each_save_by_a_tool(hub, host, clone):
    clone.commit({"routines/both.md": f"---\nwrites: [{LOG}, {STATE}]\n---\nWrite."})
    clone.git("push", "-q")
    host.requests.clear()
    agent = f"add('Noted.', {STATE!r}); mdmem('save'); mdmem('append', {LOG!r}, 'Done.')"
    assert clone.run(agent, "both").outcome == "ok"
    assert (host.calls, leases(hub)) == (["read", "push", "read", "push", "push", "push"], [])


@pytest.mark.parametrize("broker", ["alpaca", "simulated"])
def test_a_run_with_a_buy_is_six_pushes(tmp_path, alpaca, host, monkeypatch, broker):
    """The leases, the day's books, the buy's intent, the stop's, the result and the run."""
    if broker == "simulated":
        monkeypatch.setenv("MDMEM_NOW", "2012-07-20T09:35-04:00")
    hub = Hub(Desk.new(tmp_path / "desk", f'broker = "{broker}"', "require_research = false"))
    run = on_host(hub, host).run("mdmem('trade', 'buy', 'IBM', '1', '--reason=x')", "market-open")
    assert (run.outcome, host.calls.count("push"), leases(hub)) == ("ok", 6, [])
    assert "open stop 1 IBM" in hub.saved("runs/orders.md")


@pytest.mark.parametrize("fault", [BEFORE, AFTER, 502])
@pytest.mark.parametrize("number", [1, 2])
def test_a_failed_push_loses_and_doubles_nothing(hub, host, clone, fault, number):
    host.fail = lambda name: fault if name == POST and host.requests.count(POST) == number else None
    assert clone.run(f"add('Once.'); add('Now.', {STATE!r})").outcome == "ok"
    assert (hub.saved(LOG).count("Once."), leases(hub), findings(clone)) == (1, [], [])


def test_a_save_that_lands_as_the_host_goes_down_is_not_repeated(hub, host, clone):
    host.fail = lambda name: AFTER if name == POST else BEFORE if POST in host.requests else None
    assert "not yet on origin/main" in undelivered(clone.memory.append, LOG, "Once.")
    host.fail = lambda name: None
    clone.memory.append(LOG, "Later.")
    assert hub.saved(LOG).count("Once.") == 1


def test_the_known_tip_is_not_believed_where_no_push_checks_it(repo, hub, clone):
    repo.commit({"mdmem.toml": repo.read("mdmem.toml") + '"memory/new.md" = "log"\n'})
    repo.git("push", "-q")
    clone.memory.append("memory/new.md", "It is a log by now.")
    first = repo.memory.append(LOG, "First.", key="once")
    assert clone.memory.append(LOG, "Second.", key="once").text == first.text
    repo.commit(
        {"mdmem.toml": repo.read("mdmem.toml").replace('new.md" = "log', 'new.md" = "rules')}
    )
    repo.git("push", "-q")
    with pytest.raises(MdmemError, match="rules"):
        clone.memory.append("memory/new.md", "No longer.")


def test_a_save_never_brings_back_what_a_rewind_took_out(hub, clone):
    clone.memory.append(LOG, "A mistake.")
    hub.git("update-ref", "refs/heads/main", "main~")
    clone.memory.append(LOG, "Later.")
    assert "A mistake." not in hub.saved(LOG)


def test_a_new_default_branch_is_noticed_within_the_hour(hub, clone):
    hub.git("branch", "trunk", "main")
    hub.git("symbolic-ref", "HEAD", "refs/heads/trunk")
    os.utime(clone.root / ".git/refs/remotes/origin/HEAD", (0, 0))
    clone.memory.append(LOG, "Moved.")
    assert "Moved." in hub.saved(LOG, "trunk")


def test_a_lease_that_is_lost_just_before_the_push_keeps_the_state_out(hub, host, clone):
    def take_over(name):
        if name == POST and host.requests.count(POST) == 2:
            for ref in leases(hub):
                hub.git("update-ref", "-d", ref)

    host.fail = take_over
    run = clone.run(f"add('Kept.'); add('Too late.', {STATE!r})")
    assert (run.outcome, run.reason) == ("failed", "lock-lost")
    assert ("Kept." in hub.saved(LOG), "Too late." in hub.saved(STATE)) == (True, False)


@pytest.mark.parametrize("limit", ["no atomic pushes", "only branches under claude/"])
def test_a_host_with_limits_still_holds_the_leases(repo, hub, host, limit):
    branch = "main"
    if limit == "no atomic pushes":
        hub.git("config", "receive.advertiseAtomic", "false")
    else:
        repo.memory.adopt(branch=(branch := "claude/memory"))
        hub.hook("update", "case $1 in refs/heads/claude/*) ;; *) exit 1;; esac")
    repo.git("remote", "set-url", "origin", f"{host.url}/hub.git")
    run = repo.run(f"add('Noted.'); add('Now.', {STATE!r})")
    assert (run.outcome, run.notes, "Now." in hub.saved(STATE, branch)) == ("ok", (), True)
    assert "locks" not in hub.git("for-each-ref")


@pytest.mark.parametrize("with_lease", [False, True])
def test_a_push_that_lands_after_its_time_out_counts_once(repo, hub, host, clone, with_lease):
    entry, carry_out, held = clone.memory.append(LOG, "First."), host.backend, []

    def late(method, url, headers, body):
        if b"refs/heads/main" in body and url.path.endswith("receive-pack") and not held:
            held.append((method, url, headers, body))
            return 504, {}, b""
        if len(held) == 1 and "receive-pack" in url.query:
            held.append(carry_out(*held[0]))
            repo.memory.append(LOG, "On top.")
        return carry_out(method, url, headers, body)

    host.backend = late
    if with_lease:
        with clone.memory.edit(STATE) as file:
            file.text += "Once.\n"
    else:
        clone.memory.amend(entry.id, "Once.")
    text = hub.saved(STATE) + hub.saved(LOG)
    assert (text.count("Once."), "On top." in text, leases(hub), findings(clone)) == (1, 1, [], [])
