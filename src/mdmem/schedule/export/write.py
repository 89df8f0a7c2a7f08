"""Makes an export, and writes its files."""

from pathlib import Path

from mdmem.errors import UsageError, did_you_mean
from mdmem.schedule.export.claude import export_claude
from mdmem.schedule.export.github import export_github, own_source
from mdmem.schedule.export.local import export_cron, export_launchd, export_systemd
from mdmem.schedule.export.requirements import MARK, Export, read_needs
from mdmem.store.branch.home import HomeBranch
from mdmem.store.changes.checkout import unseen_work
from mdmem.store.write.pending.queue import latest
from mdmem.system import replace_file


def export(home: HomeBranch, target: str, into: Path | None, source: str | None) -> Export:
    """Writes the export for `target`. `source` is where another machine installs mdmem from."""
    home.fetch()
    needs, root = read_needs(latest(home)), home.repo.root
    home.reporter.warn(*needs.problems, *unseen_work(home, needs.memory))
    exports = {
        "github": lambda: export_github(needs, home.repo, into, source or own_source()),
        "systemd": lambda: export_systemd(needs, root, into),
        "launchd": lambda: export_launchd(needs, root, into),
        "cron": lambda: export_cron(needs, root),
        "claude": lambda: export_claude(needs, home, into, source or own_source()),
    }
    if target not in exports:
        raise UsageError(f"There is no export for {target!r}. {did_you_mean(target, exports)}")
    done = exports[target]()
    for file in done.files:
        if file.exists() and MARK.encode() not in file.read_bytes():
            raise UsageError(
                f"{file} is a file of your own. Move it, or name another folder with --into.",
                code="file-exists",
            )
    for file, text in done.files.items():
        mode = 0o600 if file.suffix == ".env" else None
        replace_file(file, text.encode("utf-8", "surrogateescape"), mode=mode)
    return done
