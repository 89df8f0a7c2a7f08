"""Says which files a writer may change, and why not the others."""

import posixpath
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from mdmem.config.model import CONFIG, Config, is_own_log
from mdmem.config.scope import is_inside, is_shared
from mdmem.errors import did_you_mean, listed
from mdmem.paths import is_safe, matches, steps_to
from mdmem.redaction.redact import Secret, redact
from mdmem.store.git.objects import FOLDER
from mdmem.store.git.scoped import within
from mdmem.store.git.snapshot import Snapshot
from mdmem.store.write.name_clashes import name_clashes
from mdmem.store.write.report import Refusal

NEVER = ""
"""For `read_at`: the text may be of any age, as when it comes from git's history."""


@dataclass(frozen=True, slots=True)
class WritePolicy:
    """Says which files a save may change, which secrets to redact, and which trailers it gets."""

    may_write: tuple[str, ...] | None = None
    """Paths and globs, or None for all of the memory."""
    scope: str | None = None
    """The folder outside which the save may change no memory."""
    read_only: Mapping[str, str] = field(default_factory=dict)
    """Files and folders that the save may not change even so, each with the reason."""
    proposes: tuple[str, ...] = ()
    """Paths and globs whose changes are never saved, since they wait for the owner."""
    is_proposing: bool = False
    """Those changes pass, for a caller that only looks at them, or makes proposals of them."""
    config: Config | None = None
    """Set when a person saves the rules: the config that they are saving."""
    is_rebase: bool = False
    """The changes passed their checks before, and are being moved onto a newer tip."""
    secrets: tuple[Secret, ...] = ()
    """The secrets to redact beside the ones in this process's environment."""
    read_at: str | None = None
    """The commit that the writer read, if that may be from before something was forgotten."""
    trailers: Mapping[str, str] = field(default_factory=dict)
    validate: Callable[[Snapshot, str, str], str | None] | None = None
    """Takes a page's text before and after, and says what is wrong with the rewrite."""

    def waits_for_owner(self, config: Config, path: str) -> bool:
        """Tells whether a change to this file becomes a proposal."""
        is_listed = bool(self.proposes) and matches(path, self.proposes)
        is_listed = is_listed and is_inside(path, self.scope)
        return is_listed and (config.is_memory(path) or config.is_procedure(path))


def refusal_to_rewrite(
    tip: Snapshot, config: Config, policy: WritePolicy, path: str
) -> Refusal | None:
    """Says why the policy forbids changing `path`, if it does."""
    if not is_inside(path, policy.scope) and not is_shared(config, path):
        return Refusal(path, f"it is outside the scope {policy.scope}", "out-of-scope")
    if not is_safe(path) or is_blocked(tip, path):
        reason = "it is a folder or a link, or lies behind one that is not a plain folder"
        return Refusal(path, reason, "not-a-file")
    if policy.is_rebase:
        return None
    kind = config.kind_of(path)
    if kind is None:
        return not_memory(path)
    if (waits := policy.waits_for_owner(config, path)) and not policy.is_proposing:
        reason = "its changes wait for the owner. Edit the file, and they are proposed when you end"
        return Refusal(path, reason, "proposed")
    if kind == "rules" and policy.config is None and not waits:
        reason = (
            "it is a rules file, which only a person changes: by a commit or `mdmem save --rules`"
        )
        return Refusal(path, reason, "rules-file")
    if (log := config.log_of(path)) != path:
        return Refusal(path, f"it is an archive, which never changes. Its log is {log}", "archive")
    if is_own_log(path):
        return Refusal(path, "only mdmem writes the logs under runs/", "own-log")
    if step := next(filter(policy.read_only.__contains__, steps_to(path)), None):
        return Refusal(path, policy.read_only[step], "read-only")
    if policy.may_write is not None and not (waits or matches(path, policy.may_write)):
        allowed = ", ".join(policy.may_write) or "nothing"
        return Refusal(path, f"this routine may write only {allowed}", "not-allowed")
    if redact(path, policy.secrets) != path:
        return Refusal(path, "its name holds a secret", "secret")
    # A person who saves the rules may be saving the very lines that settle this.
    if policy.config is None and (why := tip.why_not_stored(path)):
        return Refusal(path, why, "not-stored")
    return None


def not_memory(path: str) -> Refusal:
    """Refuses a file that has no kind."""
    reason = f"it is not memory. Keep memory under memory/, or give it a kind in {CONFIG}"
    if path.startswith("memory/"):
        reason = (
            "it is not memory, as markdown and data such as JSON are. Commit code and dotfiles "
            f"with git, and give another file a kind in {CONFIG}"
        )
    return Refusal(path, reason, "not-memory")


def refusal_to_append(
    tip: Snapshot, config: Config, policy: WritePolicy, path: str
) -> Refusal | None:
    """Says why the policy forbids adding an entry to `path`, if it does."""
    kind = config.kind_of(path)
    if kind not in ("log", "rules"):
        return Refusal(path, _why_not_a_log(within(tip, policy.scope), config, path), "not-a-log")
    if refusal := refusal_to_rewrite(tip, config, policy, path):
        return refusal
    if not tip.node(path) and (clash := name_clashes(tip, config, [path]).get(path)):
        return Refusal(path, clash, "name-clash")
    return None if kind == "log" else Refusal(path, "it is a rules file, not a log", "rules-file")


def _why_not_a_log(tip: Snapshot, config: Config, path: str) -> str:
    kind = config.kind_of(path)
    # One line with a wildcard does for every scope beside this one.
    every = f"{posixpath.dirname(tip.scope)}/*".lstrip("/") if tip.scope else ""
    pattern = path.replace(tip.scope or "", every, 1)
    declare = f'To make it one, add "{pattern}" = "log" under [files] in {CONFIG} and commit that'
    if folders := tip.inner_memories():
        declare = f"This repo's memory is in {listed(folders)}. Go there, or name it with `-C DIR`"
    elif not tip.node(CONFIG):
        declare = (
            f"The home branch has no {CONFIG} to say which files are logs. Push yours with git, "
            "or if you have none, `mdmem adopt` writes one"
        )
    if kind == "data":
        return "its kind is data, not log. Add the row to the file itself"
    if tip.node(path) and kind in ("state", "page"):
        return f"its kind is {kind}, not log. Edit it and run `mdmem save`. {declare}"
    logs = [name for name in {*config.files, *tip.paths()} if config.kind_of(name) == "log"]
    logs = [name for name in logs if config.log_of(name) == name and is_inside(name, tip.scope)]
    advice = did_you_mean(path, filter(config.is_memory, logs)) if logs else ""
    return " ".join(filter(None, ["it is not a log.", advice, declare]))


def is_blocked(tip: Snapshot, path: str) -> bool:
    """Tells whether a folder, a link or another file keeps a plain file from being at `path`."""
    *parents, node = map(tip.node, steps_to(path))
    return any(each and each.mode != FOLDER for each in parents) or bool(node and not node.is_file)
