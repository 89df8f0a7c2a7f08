"""In real Chromium."""

import pytest

from support.repos import LOG, STATE
from support.sites import browsing, origin, serving_ui

pytestmark = pytest.mark.browser

SCRIPT = "window.planted=1"
TAGS = f'"><img src=x onerror={SCRIPT}><svg onload={SCRIPT}>'
PLANTED = (
    f"<script>{SCRIPT}</script> {TAGS} [walrus](javascript:{SCRIPT}) <javascript:{SCRIPT}> "
    f"[[{TAGS}]]\n\n"
    f"![pixel](http://127.0.0.1:PORT/pixel) [b](data:text/html,x)\n\n```{TAGS}\ncode\n```\n"
)


def test_the_token_leaves_the_address_bar_and_two_sites_stay_open_at_once(repo):
    with serving_ui(repo.root) as one, serving_ui(repo.root) as other, browsing() as tab:
        assert tab.goto(origin(one)).status == 403
        for address in (one, other):
            assert (tab.goto(address).status, tab.url) == (200, f"{origin(address)}/")
            assert tab.evaluate("document.cookie + document.referrer") == ""
        assert tab.goto(f"{origin(one)}/memory").status == 200


def test_from_a_failed_run_to_its_diff_by_keyboard(repo):
    repo.run("change('Cash: 100', 'Cash: 40')")
    with serving_ui(repo.root) as url, browsing() as tab:
        tab.goto(url)
        for key in ("Tab", "Enter", "Tab"):  # The link that skips the header, and the first after.
            tab.keyboard.press(key)
        with tab.expect_navigation():
            tab.keyboard.press("Enter")
        assert tab.inner_text("h1") == "note failed"
        assert (tab.inner_text(".del"), tab.inner_text(".ins")) == ("-Cash: 100", "+Cash: 40")


def test_from_a_search_to_the_run_that_wrote_the_hit(repo):
    wrote = repo.run("add('\\n## 2026-03-10 — Zoo\\nBought a zebra.\\n')")
    repo.run("add('\\n## 2026-03-10 — Farm\\nBought a cow.\\n')")
    with serving_ui(repo.root) as url, browsing() as tab:
        tab.goto(url)
        tab.get_by_role("searchbox").fill("zebra")
        tab.keyboard.press("Enter")
        tab.get_by_role("link", name="of note").click()
        assert tab.url == f"{origin(url)}/runs/{wrote.id}"
        assert "+Bought a zebra." in tab.inner_text(".diff")


@pytest.mark.parametrize("bypass_csp", [False, True])
def test_planted_scripts_do_not_run_even_without_the_content_policy(repo, tmp_path, bypass_csp):
    with serving_ui(repo.root) as address, browsing(bypass_csp=bypass_csp) as tab:
        tab.goto(address)
        url = origin(address)
        text, asked = PLANTED.replace("PORT", url.rpartition(":")[2]), []
        code = (
            f"mdmem('append', str(LOG), {text!r}, '--title', {TAGS!r}); add({text!r}, "
            f"{f'memory/{TAGS}.md'!r}); print({text!r})"
        )
        run = repo.run(code)
        repo.cli("ui", "--export", tmp_path / "site")
        tab.on("request", lambda request: asked.append(request.resource_type))
        tab.goto(f"{url}/memory")
        page = tab.get_by_role("link", name="onerror").get_attribute("href")
        paths = [
            "/",
            "/runs",
            f"/runs/{run.id}",
            "/memory",
            f"/memory/{LOG}",
            page,
            page.replace("memory", "history", 1),
            f"/search?q=walrus {TAGS}",
        ]
        pages = [
            *(url + path for path in paths),
            *(file.as_uri() for file in tmp_path.glob("site/*.html")),
        ]
        shown = 0
        for each in pages:
            tab.goto(each)
            shown += SCRIPT in tab.inner_text("main")
            assert tab.evaluate("window.planted") is None
            assert not tab.query_selector_all(
                "script, img, [onload], a[href^=javascript], a[href^=data]"
            )
        assert set(asked) == {"document", "stylesheet"}
        assert shown > len(paths)


def test_it_fits_a_phone_and_follows_the_theme_in_an_export_too(repo, tmp_path):
    run = repo.run(f"add('\\n' + 'x' * 400); add('| a |' * 40 + '\\n' + '|---|-' * 40, {STATE!r})")
    repo.cli("ui", "--export", tmp_path / "site")
    with serving_ui(repo.root) as url, browsing(viewport={"width": 360, "height": 700}) as tab:
        tab.goto(url)
        for each in [
            *(
                origin(url) + p
                for p in ("/", "/runs", f"/runs/{run.id}", f"/memory/{LOG}", f"/memory/{STATE}")
            ),
            (tmp_path / "site/index.html").as_uri(),
        ]:
            tab.goto(each)
            assert tab.evaluate("document.documentElement.scrollWidth") == 360
        colours = set()
        for scheme in ("light", "dark"):
            tab.emulate_media(color_scheme=scheme)
            colours.add(tab.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert len(colours) == 2


# Gives each piece of text whose contrast with what lies behind it is below WCAG's AA.
FAINT = """() => {
  const parts = colour => colour.match(/[\\d.]+/g).map(Number);
  const light = rgb => rgb.slice(0, 3).map(v => v / 255)
    .map(v => v <= .04045 ? v / 12.92 : ((v + .055) / 1.055) ** 2.4)
    .reduce((sum, v, n) => sum + v * [.2126, .7152, .0722][n], .05);
  const above = e => e ? [getComputedStyle(e), ...above(e.parentElement)] : [];
  const hasText = e => [...e.childNodes].some(n => n.nodeType == 3 && n.data.trim());
  return [...document.querySelectorAll("body *")].filter(e => hasText(e) && e.checkVisibility())
    .filter(e => {
      const behind = above(e).map(s => parts(s.backgroundColor)).find(c => c[3] !== 0);
      const ratio = light(parts(above(e)[0].color)) / light(behind);
      return Math.max(ratio, 1 / ratio) < 4.5 || above(e).some(s => s.opacity < 1);
    }).map(e => e.outerHTML.slice(0, 100));
}"""
THESIS = "Its services grow faster than its hardware shrinks, and the market has not noticed."


@pytest.mark.harness
@pytest.mark.parametrize("harness", ["claude"], indirect=True)
def test_an_owner_comes_back_to_a_desk(desk, harness, model, tmp_path):
    """The runs are the real Claude Code's, with a scripted model and the stand-in for Alpaca."""
    note = "mdmem append memory/trade_log.md 'Earnings come.' --title 'Check IBM' --due 2026-03-10"
    buy = f"mdmem trade buy IBM 10 --reason '{THESIS}'; mdmem ask 'May I buy funds too?'"
    model.script = lambda _: [*map(harness.shell, (*buy.split("; "), note)), "Bought IBM."]
    bought = harness.run(desk, "market-open")
    desk.run(
        "add('Fine.', 'memory/weekly_review.md'); add('- Buy less.\\n', 'memory/strategy.md')",
        "weekly-review",
    )
    failed = desk.run("sys.exit(3)", "midday")
    table = "| 股票代码 | 行业分类 | 买入理由 |" + " 数量 |" * 16 + "\n" + "|---" * 19 + "|\n"
    desk.commit({"memory/table.md": table + "| 贵州茅台 | 食品饮料 | 业绩稳定 |" + " 1 |" * 16})
    assert (bought.outcome, bool(bought.cost)) == ("ok", True)
    paths = ["/", "/inbox", "/due", "/runs", f"/runs/{bought.id}", f"/runs/{failed.id}", "/lessons"]
    paths += [
        "/pack/trading",
        "/memory/memory/trade_log.md",
        "/search?q=IBM",
        "/memory/memory/table.md",
    ]
    with serving_ui(desk.root) as address, browsing() as tab:
        tab.goto(address)
        for width, scheme in ((1200, "light"), (390, "dark")):
            tab.set_viewport_size({"width": width, "height": 800})
            tab.emulate_media(color_scheme=scheme)
            for number, path in enumerate(paths):
                assert tab.goto(origin(address) + path).status == 200
                tab.screenshot(path=tmp_path / f"{width}-{number}.png", full_page=True)
                assert tab.evaluate("document.documentElement.scrollWidth") == width, path
                assert tab.evaluate(FAINT) == [], path
        assert tab.get_by_text("贵州茅台").bounding_box()["height"] < 40
        tab.goto(origin(address))
        week = tab.inner_text(".figures").split("\n")
        assert week[6:9] == ["Orders filled", "1", "Cost"]
        assert tab.locator(".calendar tbody tr").first.locator("td:visible").count() == 28
        tab.goto(f"{origin(address)}/runs/{bought.id}")
        assert "Bought IBM." in tab.locator("details", has_text="act.stdout").text_content()
        tab.goto(f"{origin(address)}/pack/trading")
        for text in (THESIS, "trailing 10%"):
            box = tab.get_by_text(text).bounding_box()
            assert 0 < box["x"] < box["x"] + box["width"] < 390
        tab.get_by_role("link", name="IBM").click()
        assert "BUY 10 IBM" in tab.inner_text("main")

        tab.goto(f"{origin(address)}/inbox")
        assert "Buy less." in tab.inner_text(".ins")
        for keys in (
            ["Tab", "Enter", "Tab", "Tab", "N", "o", "Tab"],
            ["Tab", "Enter", *["Tab"] * 3],
        ):
            for key in keys:
                tab.keyboard.press(key)
            with tab.expect_navigation():
                tab.keyboard.press("Enter")
        assert "Nothing waits for you." in tab.inner_text("main")
    items = [(each.state, each.reply) for each in desk.memory.inbox(settled=True)]
    assert items == [("answered", "No"), ("approved", "")]
    assert "Buy less." in desk.saved("memory/strategy.md")
