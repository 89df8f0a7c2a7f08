"""Words what `adopt` found, and what to do next."""

import json
import re

from mdmem.adopt.examine import Adoption
from mdmem.adopt.grants import Grants
from mdmem.adopt.reasons import Difference
from mdmem.adopt.schedules import StatedSchedule
from mdmem.adopt.survey import SurveyedFile
from mdmem.errors import counted, listed
from mdmem.terminal.output import table

_KINDS = ("state", "log", "page", "data", "source", "rules")


def adoption_in_words(found: Adoption, dry_run: bool, asked: Grants) -> str:
    parts = [f"This looks like: {', '.join(found.layout)}."]
    if doubtful := [each for each in found.files if each.is_doubtful]:
        parts += [f"Look these over first:\n\n{_listing(doubtful)}", "These are surer:"]
    parts.append(_listing([each for each in found.files if not each.is_doubtful]))
    parts.append(f"Routines: {', '.join(found.routines) or 'none'}.")
    reasons: dict[str, list[str]] = {}
    for each in found.skipped:
        reasons.setdefault(each.reason, []).append(each.path)
    skipped = (
        f"Skipped {names}: {reason}."
        for reason, paths in reasons.items()
        for names in (paths if len(paths) <= 10 else [listed(paths)])
    )
    parts.append("\n".join([*skipped, *found.notes]))
    config = re.sub(r"(?m)^(?=.)", "    ", found.config.partition("[files]")[0].strip())
    if found.takeover:
        parts = parts if found.is_new else []  # The kinds were shown when it was adopted.
    elif not found.is_new and asked and dry_run:
        parts.append(f"Nothing was written. mdmem.toml would grant: {_names(found.granted)}.")
    elif not found.is_new and found.commit:
        parts.append(f"Committed mdmem.toml, which now grants: {_names(found.granted)}.")
    elif not found.is_new:
        parts.append("It has an mdmem.toml already, so nothing was changed.")
    else:
        done = (
            "Nothing was written. mdmem.toml would have"
            if dry_run
            else "Committed mdmem.toml, with"
        )
        parts.append(f"{done} the kinds above and:\n\n{config}")
    if found.is_new or not found.takeover:
        parts += [_differences(found.differences), _schedules(found.schedules)]
    if found.takeover:
        parts += [found.takeover.text, _outcome(found, found.takeover.changed, dry_run)]
    elif not found.is_new and (earlier := found.granted - asked):
        parts.append(
            f"Granted earlier: {_names(earlier)}. The first release of `adopt` granted such things "
            "by guessing.\nTake any that you did not choose out of `allow` and `pass_env` in "
            "mdmem.toml, then run `mdmem save --rules`."
        )
    if found.suggested:
        parts.append(
            "The prompts seem to need more than is granted. Leave out what you don't want agents "
            f"to have, and run:\n\n  mdmem adopt {found.suggested.as_options()}"
        )
    steps = [["  mdmem check", "# damage in the files"]]
    if found.takeover:
        steps.append(["  mdmem doctor", "# whether it is ready for a run"])
    if count := found.unmerged_branches:
        branches = counted(count, "unmerged branch", "unmerged branches")
        steps.insert(0, ["  mdmem rescue", f"# memory on {branches}"])
    return "\n\n".join(filter(None, [*parts, f"Next:\n\n{table(steps)}"]))


def _outcome(found: Adoption, changed: list[str], dry_run: bool) -> str:
    names = ", ".join(changed) or "mdmem.toml"
    if dry_run and changed:
        return f"Nothing was written. It would commit {names}."
    if found.commit:
        return f"Committed {names}. No order was sent."
    return "Nothing was written." if dry_run else "It is set up already, so nothing was changed."


def _names(grants: Grants) -> str:
    return ", ".join([*grants.allow, *grants.pass_env])


def _listing(files: list[SurveyedFile]) -> str:
    """Gives each kind with its reason below. Files share a row where nothing tells them apart."""
    groups: dict[tuple[int, str, str], list[SurveyedFile]] = {}
    for each in files:
        name = each.path if each.kind in ("state", "log") or each.is_doubtful else ""
        reason = re.sub(r"^\d+ of its last \d+", "most", each.reason) if not name else each.reason
        name = re.sub(r"(?<![^/])(?:.*/)?\d{4}-\d\d[^/]*(?=\.md$)", "DAY", name)
        groups.setdefault((_KINDS.index(each.kind), name, reason), []).append(each)
    lines = []
    for (_, _, reason), group in sorted(groups.items(), key=lambda each: each[0]):
        more = f", and {len(group) - 1:,} more" if group[1:] else ""
        about = f" ({_about_logs(group)})" if group[0].kind == "log" else ""
        lines += [f"{group[0].kind:<7}{group[0].path}{more}{about}", f"{'':<9}{reason}"]
    return "\n".join(lines)


def _about_logs(logs: list[SurveyedFile]) -> str:
    dates = [day for each in logs for day in (each.first, each.last) if day]
    about = [counted(sum(each.entries or 0 for each in logs), "entry", "entries")]
    about += [f"{min(dates)} to {max(dates)}"] if dates else []
    return ", ".join([*about, *([] if logs[1:] else [f"{logs[0].shape}, {logs[0].order}"])])


def _differences(found: list[Difference]) -> str:
    groups: dict[tuple[object, ...], list[Difference]] = {}
    for each in found:
        groups.setdefault((each.kind, each.proposed, each.reason), []).append(each)
    lines = []
    for first, *others in groups.values():
        now, proposed = (kind or "no memory" for kind in (first.kind, first.proposed))
        change = f"{now} -> {proposed}" if now != proposed else "a log with state"
        lines += [
            f"  {listed([e.path for e in (first, *others)])}: {change}",
            f"    {first.reason}",
        ]
        if first.state:
            line = " = ".join(json.dumps(e, ensure_ascii=False) for e in (first.path, first.state))
            lines.append(f"    Under [state_in_logs]: {line}")
    advice = "To take one up, change its line in mdmem.toml, and run `mdmem save --rules`."
    return (
        "\n".join(["It would now choose otherwise for:\n", *lines, f"\n{advice}"]) if lines else ""
    )


def _schedules(found: list[StatedSchedule]) -> str:
    blocks = []
    for each in found:
        lines = [f"schedule: {json.dumps(each.lines if each.lines[1:] else each.lines[0])}"]
        lines += [f"timezone: {each.timezone}"] if each.timezone else []
        pasted = "\n".join(["---", *lines, "---"])
        doubt = ", which may run something else: compare the two" if each.may_be_another_job else ""
        blocks.append(f"# {each.path}, from {each.source}{doubt}\n{pasted}")
    intro = (
        "The repo states these schedules. Nothing is scheduled until you paste each at the top of "
        "its routine,\nor into the frontmatter that it has, and run `mdmem save --rules`. Then "
        "turn your old scheduler off."
    )
    return "\n\n".join([intro, *blocks]) if blocks else ""
