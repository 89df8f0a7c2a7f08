"""The owner's work on the site: its forms, the week's figures, and where its links lead."""

import html
import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from support.desks import Desk
from support.manual import program
from support.repos import FILES, LOG, PAGE, STATE, Clone, cli, wait_until
from support.schedules import schedule, tick_at
from support.sites import visiting

pytestmark = pytest.mark.extras


@pytest.fixture
def site(repo):
    with visiting(repo.root) as client:
        yield client


def key_of(site):
    return re.search(r'name="key" value="(.*?)"', site.get("/inbox").text)[1]


def send(site, do, **fields):
    return site.post("/do", data={"key": key_of(site), "do": do, **fields}, follow_redirects=True)


def words(reply):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", reply.text)).split())


def test_each_form_does_what_its_command_does(repo, site):
    schedule(repo, daily='schedule: "30 9 * * *"')
    asked, other = (repo.memory.ask(each).id for each in ("Tea?", "Milk?"))
    due = repo.memory.append(LOG, "Give notice.", due="2026-03-10").id
    assert "3 things need attention" in words(site.get("/"))
    assert "Due today: Give notice. See it" in words(site.get("/"))
    assert f"{asked} is answered" in words(send(site, "answer", id=asked, text="Yes,\r\n<b>green"))
    send(site, "reject", id=other)
    replies = [(e.state, e.reply) for e in repo.memory.inbox(settled=True)]
    assert replies == [("answered", "Yes,\n<b>green"), ("rejected", "")]
    assert "Be brief." in words(send(site, "tell", text="Be brief.", routine="daily"))
    assert ["Be brief." in repo.memory.prompt(each) for each in ("daily", "note")] == [True, False]
    assert "No follow-up is open" in words(
        send(site, "done", id=due, due="2026-03-10", text="Sent.")
    )
    assert "daily is paused" in words(send(site, "pause", routine="daily"))
    assert repo.memory.status().routines[0].pause
    send(site, "resume", routine="daily")
    assert not repo.memory.status().routines[0].pause


def test_a_form_that_is_sent_twice_closes_one_date_of_a_repeat(repo, site):
    entry = repo.memory.append(LOG, "Water the fern.", due="2026-03-10", every="week")
    due = re.search(r'name="due" value="(.*?)"', site.get("/due").text)[1]
    assert [send(site, "done", id=entry.id, due=due).status_code for _ in "12"] == [200, 409]
    assert repo.memory.due()[0].fields["due"] == "2026-03-17"


def test_a_form_that_fails_says_why_and_keeps_the_text(repo, site):
    repo.memory.reject(asked := repo.memory.ask("Tea?").id)
    reply = send(site, "answer", id=asked, text="A long answer.")
    assert reply.status_code == 409
    assert re.search("was rejected already.*A long answer", words(reply))
    repo.memory.begin("note")
    assert "A run can't" in words(send(site, "done", id=repo.memory.entries(LOG)[0].id))


def test_no_other_page_can_send_a_form(repo, site):
    asked = repo.memory.ask("Tea?").id
    form, url = {"key": key_of(site), "do": "reject", "id": asked}, site.get("/").url.join("/do")
    refused = [
        httpx.post(url, data=form),
        *(
            site.post("/do", data=form | {"key": each})
            for each in ("", "é", *site.cookies.values())
        ),
        *(
            site.post("/do", data=form, headers={"Sec-Fetch-Site": e})
            for e in ("cross-site", "same-site")
        ),
        site.post("/do", data=form | {"do": "forget"}),
    ]
    assert {each.status_code for each in refused} == {403}
    assert site.get("/do", params=form).status_code == 404
    assert site.post("/do", data=form | {"text": "x" * 300_000}).status_code == 413
    assert [each.id for each in repo.memory.inbox()] == [asked]
    assert "Approved" not in site.get("/inbox?said=Approved").text


def test_an_export_has_no_form_and_no_note(repo, tmp_path):
    repo.memory.ask("Tea?"), repo.memory.tell("A private note.")
    repo.memory.append(LOG, "Give notice.", due="2026-03-10")
    repo.cli("ui", "--export", tmp_path / "site")
    text = "".join(each.read_text() for each in tmp_path.glob("site/*.html"))
    assert [each in text for each in ("Tea?", "<form", "A private note.")] == [True, False, False]


def test_the_week_and_the_list_of_runs_add_up(repo, monkeypatch):
    schedule(repo, daily='schedule: "30 9,21 * * *"')
    for day, cost in ((1, 100), (5, 9), (6, 0.15)):
        monkeypatch.setenv("MDMEM_NOW", f"2026-03-0{day}T08:00-05:00")
        with repo.memory.routine("note") as run:
            run.memory.append(LOG, f"Day {day}.")
            run.cost = cost
    repo.memory.undo(run.id)
    for time in ("2026-03-06T09:30-05:00", "03-08T09:30"):
        tick_at(repo, monkeypatch, time)
    failed = repo.run("pass")
    with visiting(repo.root) as site, repo.memory.routine("note"):
        front, runs = words(site.get("/")), words(site.get("/runs"))
        assert "Runs 5 Failed 1 Slots missed 3 Cost $9.15 and 3 runs of unknown cost" in front
        assert "Cost a day $109.15 in all" in front
        for part in ("Cost of all: $109.15", "$9.00", "undone", "running note has been at work"):
            assert part in runs.replace("Any ran ok failed partly saved missed skipped undone", "")
        counts = (
            words(site.get(f"/runs?outcome={e}")) for e in ("missed", "failed", "undone", "ran")
        )
        assert [re.search(r"Runs (\d+)", each)[1] for each in counts] == ["1", "1", "1", "6"]
        page = words(site.get(f"/runs/{failed.id}"))
    assert re.search("What to check: If it happens again.* To run it again: mdmem run note ", page)


def test_a_runs_page_says_why_and_leads_to_the_files_as_it_saw_them(repo, site):
    run = repo.run("add('More.'); change('Cash: 100', 'Cash: 40')")
    page = site.get(f"/runs/{run.id}")
    for reason in ("CLAUDE.md rules", f"{STATE} state", f"Second: Quiet in {LOG} newly written"):
        assert reason in words(page)
    assert f'href="/memory/{STATE}?at={run.id}"' in page.text
    assert "Cash: 100" in site.get(f"/memory/{STATE}?at={run.id}").text
    assert site.get(f"/memory/CLAUDE.md?at={run.id}").status_code == 404
    repo.memory.forget(repo.memory.entries(LOG)[0].id)
    seen = site.get(f"/memory/{LOG}?at={run.id}").text
    assert [each in seen for each in ("Quiet.", "PENDING", "More.")] == [True, False, False]


def test_ids_sources_and_headings_lead_to_their_places(repo, site):
    first = repo.memory.entries(LOG)[0].id
    repo.commit(
        {
            LOG: FILES[LOG] + "".join(f"\n## 2026-03-04 — Note {n}\nWord.\n" for n in range(45)),
            PAGE: "---\nsources: [clip.md, javascript:x, gone.md]\n---\n"
            f"A claim [{first}, 0123456789ab].\nSee [[log#2026-03-02 — First]].\n",
        }
    )
    page, place = site.get(f"/memory/{PAGE}").text.partition("<article")[2], f"/memory/{LOG}?page=3"
    assert re.findall('href="(.*?)"', page) == ["/memory/raw/clip.md", *[f"{place}#e-{first}"] * 2]
    assert (f'id="e-{first}"' in site.get(place).text, "<br>" in page) == (True, True)
    pages = [site.get(f"/search?q=word&page={n}") for n in range(1, 7)]
    assert "45 matches" in words(pages[0])
    assert len({n for each in pages for n in re.findall(r">Note (\d+)<", each.text)}) == 45
    assert pages[5].status_code == 404


def test_a_hit_leads_to_its_own_section_among_those_of_the_same_heading(repo, site):
    text = "# Pets\n\n## Cat\n\n### Food\nFish.\n\n## Rabbit\n\n### Food\nParsnips.\n"
    repo.commit({"memory/pets.md": text})
    assert 'pets.md#h-food"' in site.get("/search?q=fish").text
    assert 'pets.md#h-food-2"' in site.get("/search?q=parsnips").text
    assert re.search(
        r'id="h-food-2">Food</h4>\s*<p>Parsnips', site.get("/memory/memory/pets.md").text
    )


def test_a_missed_slot_counts_once(repo, monkeypatch):
    schedule(repo, daily='schedule: "30 9 * * *"')
    for time in ("03-10T09:30", "03-12T12:00"):
        tick_at(repo, monkeypatch, time)
    with visiting(repo.root) as site:
        assert "Slots missed 2 " in words(site.get("/"))
        assert words(site.get("/runs?outcome=missed")).count("slots were missed") == 1


def test_the_filters_apply_to_misses_that_no_tick_has_recorded(repo, monkeypatch):
    schedule(repo, daily='schedule: "30 9 * * *"')
    tick_at(repo, monkeypatch, "03-10T09:30")
    monkeypatch.setenv("MDMEM_NOW", "2026-03-13T12:00Z")
    filters = ("routine=daily", "since=2026-03-12", "routine=note", "until=2026-03-10")
    with visiting(repo.root) as site:
        pages = [words(site.get(f"/runs?outcome=missed&{each}")) for each in filters]
    assert ["Is a scheduler" in each for each in pages] == [True, True, False, False]


def test_the_desks_page_has_the_figures_of_a_review(tmp_path, monkeypatch):
    monkeypatch.setenv("MDMEM_NOW", "2012-06-01T09:35-04:00")
    desk = Desk.new(tmp_path / "desk", "require_research = false")
    desk.buy("MSFT", 100, "Cheap | growing")
    monkeypatch.setenv("MDMEM_NOW", "2012-06-04T13:00-04:00")
    desk.reconcile()
    review = desk.json("trade", "review", "--from", "2012-06-01")
    rates = [float(review[each]) for each in ("week_return", "benchmark_return")]
    assert rates[1] != 0
    figures = "Since 2012-06-01 {:+.2f}% Benchmark {:+.2f}%".format(*rates)
    with visiting(desk.root) as site:
        page = words(site.get("/pack/trading"))
    assert (figures in page, "Cheap | growing" in page) == (True, True)


def test_the_command_to_run_again_names_an_agent_if_the_repo_does_not(repo, site):
    page = words(site.get(f"/runs/{repo.run('pass').id}"))
    assert "mdmem run note --command COMMAND" in page


def test_a_linked_image_is_one_link(repo, site):
    repo.commit({PAGE: "[![A map](https://example.com/map.png)](https://example.com/)\n"})
    assert 'nofollow">[image: A map]</a></p>' in site.get(f"/memory/{PAGE}").text


def test_lessons_have_a_page(repo, site):
    repo.memory.append(LOG, "Lesson: count twice.")
    assert "count twice" in words(site.get("/lessons"))
    assert "Quiet." not in words(site.get("/lessons"))


@pytest.mark.parametrize("template", ["basic", "trading", "wiki"])
def test_a_new_memory_recommends_what_init_does(tmp_path, template):
    printed = cli("init", tmp_path / "new", "--template", template).stdout
    step = re.search(r"mdmem -C \S+ (.*)", printed)[1]
    with visiting(Clone(tmp_path / "new").root) as site:
        assert [f"mdmem {step} ." in words(site.get(each)) for each in ("/", "/runs")] == [True] * 2


def test_at_a_terminal_it_opens_a_browser_and_shows_no_one_the_token(repo, monkeypatch):
    code = f"import sys; open({str(seen := repo.out / 'seen')!r}, 'w').write(sys.argv[1] + chr(10))"
    program(browser := Path.home() / "bin/browser", sys.executable, "-c", code)
    monkeypatch.setenv("BROWSER", str(browser))
    ours, theirs = pty.openpty()
    argv = [sys.executable, "-m", "mdmem", "-C", repo.root, "ui", "--port", "0"]
    with subprocess.Popen(argv, stdout=theirs) as server, open(ours) as terminal:  # noqa: PTH123
        try:
            address = terminal.readline().split()[1]
            wait_until(lambda: seen.exists() and seen.read_text().endswith("\n"))
            page = Path(seen.read_text().strip().removeprefix("file://"))
            assert (address in page.read_text(), page.parent.stat().st_mode & 0o077) == (True, 0)
        finally:
            server.kill()
            os.close(theirs)
