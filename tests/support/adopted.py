"""Memories as people keep them with prompts alone."""

from support.repos import Clone

TRADES, RESEARCH = "memory/TRADE-LOG.md", "memory/RESEARCH-LOG.md"


def entry(day, title="Research", body=None):
    return f"\n## 2026-03-{day:02} — {title}\n{body or f'Notes of day {day}.'}\n"


def research(*days):
    return "# Research Log\n" + "".join(map(entry, days))


DESK = {
    "CLAUDE.md": "Trade with care.\n",
    "README.md": "# My bot\n",
    "scripts/broker.sh": 'curl -H "key: $ALPACA_API_KEY"\n',
    TRADES: "# Trade Log\n\n## Day 0 — Baseline\nNo positions.\n\n### Mar 02 — EOD\nFlat.\n",
    RESEARCH: research(2, 5),
    "memory/portfolio.md": "# Portfolio\n\n| Date | Ticker |\n|---|---|\n| 2026-03-02 | ACME |\n",
    "memory/TRADING-STRATEGY.md": "# Strategy\n\n## Entries\nBuy strength.\n",
    "routines/market-open.md": """\
---
name: market-open
cron: "35 9 * * 1-5"
argument-hint: [SYMBOL] [QTY]: both optional
description: Market open: place the orders
---
It is 9:35 AM ET. Read memory/TRADING-STRATEGY.md, and run `bash scripts/broker.sh account`.
Add to memory/RESEARCH-LOG.md, then `git commit` and `git push origin main`.
""",
}


def adopted(root, files=DESK):
    repo = Clone.create(root, files)
    assert repo.cli("adopt").returncode == 0
    return repo


def strand(repo, branch, files, start="main"):
    """Commits to a side branch, and comes back."""
    repo.git("switch", "-qc", branch, start)
    repo.commit(files)
    repo.git("switch", "-q", "main")
