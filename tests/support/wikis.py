"""Wikis: a new one with a scripted librarian, and a generated one with planted faults."""

import json
import random

from support.repos import Clone, cli

# It writes a summary that cites the source, and links to it from a page that all ingests share.
LIBRARIAN = """
import re
source = re.search(r'about="the source (.*?\\.\\w+)[,"]', prompt)[1]
page = Path("wiki/summaries", Path(source).stem + ".md")
page.parent.mkdir(parents=True, exist_ok=True)
(OUT / f"{page.stem}-{os.environ['MDMEM_RUN']}.prompt").write_text(prompt)
if not page.exists():
    page.write_text(f"# {page.stem}\\n\\nAbout {page.stem}. See [[overview]].\\n")
    if not Path("wiki/overview.md").exists():
        Path("wiki/overview.md").write_text("# Overview\\n\\nAll the sources.\\n\\n")
    add(f"- [[summaries/{page.stem}]]\\n", "wiki/overview.md")
add(f"\\nFrom [[{source}]], run {os.environ['MDMEM_RUN']}.\\n", page)
"""


def new_wiki(root, agent=LIBRARIAN, budget=24000):
    assert cli("init", root, "--template", "wiki").returncode == 0
    wiki = Clone(root)
    config = wiki.read("mdmem.toml").replace("24000", str(budget))
    wiki.commit({"mdmem.toml": f"command = {json.dumps(wiki.agent(agent))}\n{config}"})
    return wiki


def generate(root, count, seed=1):
    """Gives the repo, and its faults as (kind, path, line)."""
    pick, files, faults = random.Random(seed), {}, set()
    special = pick.sample(range(count), 30)
    broken, orphans, unsourced, stale = (special[n : n + 6] for n in range(0, 24, 6))
    linked = [n for n in range(count) if n not in orphans]
    following = dict(zip(linked, [*linked[1:], linked[0]], strict=True))
    forms = [
        "[[Page {}]]",
        "[[page {}|a label]]",
        "[[Page {}#Details]]",
        "[[Alias {}]]",
        "![[Page {}]]",
        "[text](Page%20{}.md#details)",
        "[[concepts/Page {}.md]]",
    ]
    wrong = ["[[Gone]]", "[[Gone|label]]", "![[gone.png]]", "[a](gone.md)", "[[Page 0#Gone]]"]
    for n in range(count):
        path = f"wiki/concepts/Page {n}.md"
        targets = [following.get(n, linked[0]), *pick.choices(linked, k=4)]
        links = " ".join(pick.choice(forms).format(each) for each in targets)
        cite = pick.choice(
            ["[[raw/source-{}.md]]", "[it](../../raw/source-{}.md)", "[[source-{}]]"]
        )
        lines = ["---", f"aliases: [Alias {n}]", "---", f"# Page {n}", "", f"It leads to {links}."]
        lines += [
            "## Details",
            "Prose. " * 80,
            f"`[[Code {n}]]`",
            "```",
            f"[[Page {orphans[0]}]]",
            "```",
        ]
        if n in unsourced:
            faults.add(("no-sources", path, 1))
        else:
            lines.append(cite.format(n))
            files[f"raw/source-{n}.md"] = f"Source {n}.\n"
        if n in stale:
            faults.add(("stale", path, len(lines)))
        if n in broken:
            lines.append(wrong[broken.index(n) % len(wrong)])
            faults.add(("broken-link", path, len(lines)))
        if n in orphans:
            faults.add(("orphan", path, 1))
        files[path] = "\n".join(lines) + "\n"
    for n in range(6):
        files[f"raw/unread-{n}.md"] = "Unread.\n"
        faults.add(("not-ingested", f"raw/unread-{n}.md", 1))
    files["wiki/index.md"] = "".join(f"- [[Page {n}]]\n" for n in range(count))
    wiki = Clone.create(root, {**files, "wiki/log.md": "# Log\n", "raw/assets/chart.png": b"\0"})
    wiki.commit({f"raw/source-{n}.md": "Corrected.\n" for n in stale})
    return wiki, faults
