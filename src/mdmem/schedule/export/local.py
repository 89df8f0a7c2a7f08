"""Writes what systemd, launchd and cron need. It names no routine, so an edit needs no export."""

import hashlib
import os
import plistlib
import re
import shlex
import sys
from pathlib import Path

from mdmem.errors import UsageError
from mdmem.harness import registry
from mdmem.schedule.export.requirements import MARK, Export, Needs, filled


def export_systemd(needs: Needs, root: Path, into: Path | None) -> Export:
    """Builds a service that ticks, a timer for the watchdog, and a file for the keys."""
    name, (variables, text) = _name(root), _variables_file(needs, root)
    folder = into or _config_home() / "systemd/user"
    values = {
        "name": name,
        "mdmem": " ".join(
            _quote_for_systemd(each).replace("$", "$$") for each in _mdmem_command(root)
        ),
        "path": _quote_for_systemd(f"PATH={_path(needs)}"),
        "variables": _one_line(str(variables)).replace("%", "%%"),
    }
    units = {
        ".service": "serve.service",
        "-watch.service": "watch.service",
        "-watch.timer": "watch.timer",
    }
    files = {folder / f"{name}{suffix}": filled(each, **values) for suffix, each in units.items()}
    advice = (
        f"Put the keys in {variables}. Then:\n\n"
        f"  systemctl --user enable --now {name}.service {name}-watch.timer\n"
        "  loginctl enable-linger    # to go on when you are logged out"
    )
    return Export(files | ({} if variables.exists() else {variables: text}), advice=advice)


def export_launchd(needs: Needs, root: Path, into: Path | None) -> Export:
    """Builds a launch agent that ticks, one for the watchdog, and a file for the keys."""
    name, (variables, text) = _name(root), _variables_file(needs, root)
    library = Path("~/Library").expanduser()
    log = library / f"Logs/{name}.log"
    # launchd reads no file of variables, and the keys are not to be in a property list.
    start = ["/bin/sh", "-c", 'set -a; [ ! -f "$0" ] || . "$0"; exec "$@"', str(variables)]
    start = [_one_line(each) for each in (*start, *_mdmem_command(root))]
    agents: dict[str, dict[str, object]] = {
        name: {
            "ProgramArguments": [*start, "schedule", "serve"],
            "KeepAlive": True,
            "ThrottleInterval": 30,
            "ExitTimeOut": 300,  # For each run to save what it has written.
            "StandardOutPath": str(log),
        },
        f"{name}-watch": {
            "ProgramArguments": [*start, "status", "--notify"],
            # Unlike an interval, a time that passes in sleep is made up for on waking.
            "StartCalendarInterval": [{"Minute": minute} for minute in range(11, 60, 15)],
        },
    }
    shared = {
        "EnvironmentVariables": {"PATH": _one_line(_path(needs))},
        "StandardErrorPath": _one_line(str(log)),
    }
    folder = into or library / "LaunchAgents"
    files = {
        folder / f"{label}.plist": _property_list({"Label": label, **keys, **shared})
        for label, keys in agents.items()
    }
    advice = filled(
        "launchd.md",
        variables=str(variables),
        files=shlex.join(map(str, files)),
        log=str(log),
    )
    return Export(files | ({} if variables.exists() else {variables: text}), advice=advice)


def _property_list(keys: dict[str, object]) -> str:
    text = plistlib.dumps(keys, sort_keys=False).decode()
    return text.replace("<plist ", f"<!-- {MARK}. -->\n<plist ", 1)


def export_cron(needs: Needs, root: Path) -> Export:
    """Builds the crontab lines of the tick and the watchdog, and a file for the keys."""
    variables, text = _variables_file(needs, root)
    log = (
        root / ".git/mdmem-cron.log" if (root / ".git").is_dir() else variables.with_suffix(".log")
    )
    start = (
        f"set -a; PATH={_quote(_path(needs))}; . {_quote(str(variables))}; "
        f"{' '.join(map(_quote, _mdmem_command(root)))}"
    )
    lines = (
        f"* * * * * {start} schedule tick >>{_quote(str(log))} 2>&1\n"
        f"41 * * * * {start} status --notify >/dev/null 2>>{_quote(str(log))}\n"
    )
    advice = f"Add these lines with `crontab -e`, and put the keys in {variables}."
    return Export({} if variables.exists() else {variables: text}, lines, advice)


def _mdmem_command(root: Path) -> list[str]:
    return [sys.executable, "-P", "-m", "mdmem", "-C", str(root)]


def _path(needs: Needs) -> str:
    """Keeps the PATH's folders that have git, Node or the agent, since cron cuts a long line."""
    programs = ("git", "node", "uv", "python3", *registry.programs(needs.harnesses))
    programs += tuple(
        each for each in (needs.memory.config.command or "").split()[:1] if "/" not in each
    )
    folders = [each for each in os.get_exec_path() if Path(each).is_absolute()]
    useful = [each for each in folders if any((Path(each) / name).exists() for name in programs)]
    return os.pathsep.join(dict.fromkeys([*useful, "/usr/local/bin", "/usr/bin", "/bin"]))


def _name(root: Path) -> str:
    words = re.sub(r"[^a-z0-9]+", "-", root.name.lower()).strip("-")[:40]
    return f"mdmem-{words}-{hashlib.sha256(bytes(root)).hexdigest()[:6]}"


def _config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config").expanduser().absolute()


def _variables_file(needs: Needs, root: Path) -> tuple[Path, str]:
    """Gives the path and the text of the file for the keys, which the owner fills in."""
    names = "".join(f"# {name}=''\n" for name in (*needs.model_keys, *needs.variables))
    file = _config_home() / "mdmem" / f"{_name(root)}.env"
    return file, f"# Fill in the ones that you use.\n{names}"


def _quote(text: str) -> str:
    """Quotes a word for a crontab, which takes a bare % for the end of the line."""
    return "\\%".join(shlex.quote(piece) if piece else "" for piece in _one_line(text).split("%"))


def _quote_for_systemd(text: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", _one_line(text)).replace("%", "%%") + '"'


def _one_line(text: str) -> str:
    if not text.isprintable():
        raise UsageError(f"{text!r} can't be written on one line. Rename that folder.")
    return text
