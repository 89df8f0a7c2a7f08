"""Threads that append at once share commits, and each gets its own answer."""

import threading
from concurrent.futures import ThreadPoolExecutor

from mdmem import MdmemError, UndeliveredError

from support.repos import LOG, STATE, install_hook


def at_once(memory, paths):
    ready = threading.Barrier(len(paths))

    def append(number):
        ready.wait()
        try:
            return memory.append(paths[number], f"Line {number}.")
        except MdmemError as error:
            return error

    with ThreadPoolExecutor(len(paths)) as pool:
        return list(pool.map(append, range(len(paths))))


def lines(repo):
    return sorted(e.body for e in repo.memory.entries(LOG) if e.body.startswith("Line"))


def test_waiting_appends_share_a_commit(repo, hub):
    entries = at_once(repo.memory, [LOG] * 20)
    assert [each.body for each in entries] == [f"Line {n}." for n in range(20)]
    assert all(hub.saved(LOG).count(each.id) == 1 for each in entries)
    assert int(repo.git("rev-list", "--count", "HEAD")) < 15


def test_one_bad_append_fails_no_other(repo):
    *entries, error = at_once(repo.memory, [LOG] * 5 + [STATE])
    assert isinstance(error, MdmemError)
    assert lines(repo) == [each.body for each in entries] == [f"Line {n}." for n in range(5)]


def test_each_thread_hears_that_its_entry_is_not_delivered(repo, hub):
    repo.git("remote", "set-url", "origin", str(repo.root / "gone.git"))
    errors = at_once(repo.memory, [LOG] * 4)
    assert {type(each) for each in errors} == {UndeliveredError}
    assert lines(repo) == [each.result.body for each in errors] == [f"Line {n}." for n in range(4)]


def test_an_entry_that_the_remote_refuses_takes_no_other_along(repo, hub):
    install_hook(hub.root, "update", '! git grep -q "Line 3" "$3"')
    results = at_once(repo.memory, [LOG] * 6)
    assert [n for n, each in enumerate(results) if isinstance(each, MdmemError)] == [3]
    assert hub.saved(LOG).count("Line ") == 5
