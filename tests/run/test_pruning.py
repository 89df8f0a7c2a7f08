"""Old transcripts leave the machine, and work that was kept out stays."""

import os
import time

DAY = 24 * 3600


def old_run(repo, name, days, size=10):
    (folder := repo.root / ".git/mdmem/runs" / name).mkdir(parents=True)
    (folder / "act.out").write_bytes(b"x" * size)
    return aged(folder, days)


def aged(folder, days):
    os.utime(folder, (time.time() - days * DAY,) * 2)
    return folder


def run_once(repo):
    run = repo.run('add("Done.")')
    assert run.outcome == "ok"
    return repo.root / ".git/mdmem/runs" / run.id


def test_a_transcript_goes_after_90_days_and_kept_out_work_does_not(repo):
    recent, old, with_work = (old_run(repo, f"r{n}", n) for n in (89, 91, 400))
    (work := with_work / "kept-out/memory/plan.md").parent.mkdir(parents=True)
    work.write_text("A day's work.")
    aged(with_work, 400)
    newest = run_once(repo)
    assert any(newest.iterdir())
    assert ((recent / "act.out").exists(), old.exists()) == (True, False)
    assert ([e.name for e in with_work.iterdir()], work.read_text()) == (
        ["kept-out"],
        "A day's work.",
    )


def test_the_oldest_go_past_the_size_limit_and_the_newest_50_stay(repo):
    folders = [old_run(repo, f"r{n}", n + 1, size=2**19) for n in range(60)]
    run_once(repo)
    assert [each.exists() for each in folders] == [True] * 49 + [False] * 11
