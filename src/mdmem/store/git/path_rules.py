"""Asks git which files it ignores, and which filter it stores a file through.

Git reads `.gitignore` and `.gitattributes` from a working copy. A save goes to a commit that may
not be checked out, so git is asked in a scratch folder that has that commit's copies.
"""

import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from mdmem.store.git.command import Git, GitError

ATTRIBUTES, IGNORE = ".gitattributes", ".gitignore"

RuleFiles = tuple[tuple[str, bytes], ...]
"""The path and content of each `.gitattributes`, or each `.gitignore`, above some file."""


class GitRules:
    """Answers questions about paths, which are relative to the top of the working copy."""

    def __init__(self, git: Git, git_dir: Path, common_dir: Path) -> None:
        self._git, self._git_dir, self._common_dir = git, git_dir, common_dir
        self._checkout = Git(git.folder)
        self._scratch: dict[RuleFiles, Git] = {}
        self._filters: dict[tuple[RuleFiles, str], str | None] = {}

    def filter_of(self, path: str, attributes: RuleFiles) -> str | None:
        """Names the filter that `attributes` and the user's own settings give a file."""
        if not self.user_sets_filters and not any(b"filter" in text for _, text in attributes):
            return None
        if (attributes, path) not in self._filters:
            self._filters[attributes, path] = _attribute(self.under(attributes), path, "filter")
        return self._filters[attributes, path]

    def attribute_in_checkout(self, path: str, name: str) -> str | None:
        """Gives the value that the working copy's own attributes set for a file."""
        return _attribute(self._checkout, path, name)

    def ignoring_rule(self, path: str, ignores: RuleFiles = ()) -> str | None:
        """Names the line that ignores a path, in the working copy or in `ignores`, if one does."""
        rule = _ignoring_rule(self._checkout, path)
        if not rule and any(self._differs_in_checkout(*each) for each in ignores):
            return _ignoring_rule(self.under(ignores), path)
        return rule

    def under(self, files: RuleFiles) -> Git:
        """Gives a git for this repo whose working copy holds nothing but `files`."""
        if files not in self._scratch:
            import shutil
            import tempfile
            import weakref

            folder = Path(tempfile.mkdtemp(prefix="mdmem-rules-"))
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            for path, content in files:
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(content)
            place = {
                "GIT_DIR": str(self._git_dir),
                "GIT_WORK_TREE": str(folder),
                "GIT_INDEX_FILE": str(folder / ".git-index"),
            }
            self._scratch[files] = Git(folder, environment=place)
        return self._scratch[files]

    def reread_checkout(self) -> None:
        """Makes git read the working copy's rules again, which a person may have changed."""
        self._checkout.close()

    def close(self) -> None:
        for git in (self._checkout, *self._scratch.values()):
            git.close()

    def _differs_in_checkout(self, path: str, content: bytes) -> bool:
        file = self._checkout.folder / path
        return not file.is_file() or file.read_bytes() != content

    @cached_property
    def user_sets_filters(self) -> bool:
        """Tells whether an attributes file that is not committed names a filter."""
        configs = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config")
        own = self._git.settings.get("core.attributesfile") or configs / "git/attributes"
        files = (self._common_dir / "info/attributes", Path(own).expanduser())
        return any(file.is_file() and b"filter" in file.read_bytes() for file in files)


def _attribute(git: Git, path: str, name: str) -> str | None:
    answer = git.batch(("check-attr", "--stdin", name), _quoted(path))[0]
    value = os.fsdecode(answer.rpartition(b": ")[2])
    return None if value in ("unspecified", "unset", "set") else value


def _ignoring_rule(git: Git, path: str) -> str | None:
    command = ("check-ignore", "--stdin", "--no-index", "--verbose", "--non-matching")
    with suppress(GitError):  # It lies behind a link, where nothing is saved anyway.
        answer = os.fsdecode(git.batch(command, _quoted(f"./{path}"))[0]).rpartition("\t")[0]
        file, line, pattern = answer.split(":", 2)
        if pattern and not pattern.startswith("!"):
            return f"{Path(file).name if Path(file).is_absolute() else file}, line {line}"
    return None


def _quoted(path: str) -> bytes:
    """Writes a path as one line of input for git, whatever characters it has."""
    return b'"%b"\n' % b"".join(b"\\%03o" % byte for byte in os.fsencode(path))
