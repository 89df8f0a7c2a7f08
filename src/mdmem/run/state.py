"""Keeps a run's state on this machine, out of git, so that any process can carry the run on."""

import datetime as dt
import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from mdmem import clock, stored
from mdmem.document.conflict import Conflict
from mdmem.redaction.values import Secret, read_fingerprint
from mdmem.run.ledger.entries import Run
from mdmem.store.git.repo import Repo
from mdmem.stored import DamagedRecordError
from mdmem.system import FileLock, sync_folder

_STORED_KEYS = {
    "is_self_started": "begun",
    "checks_pages": "must_cite",
    "generated_files": "litter",
    "fingerprints": "secrets",
    "lock_owner": "holder",
}
# With a default in the place of one of these, the agent's work could be overlooked, and removed.
_REQUIRED_KEYS = {"started", "harness", "base", "may_write", "begun", "phase", "deadline"}


class RunState(msgspec.Struct, kw_only=True, rename=_STORED_KEYS):
    """Holds a run's permissions and how far it has got. The agent's commands only read it."""

    run: Run
    """The ledger entry so far. Its `base` is set once the workspace is complete."""
    workspace: str
    is_self_started: bool
    """Whether the agent started itself, so that `workspace` is a person's checkout."""
    may_write: tuple[str, ...] | None = None
    proposes: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    read_only: dict[str, str]
    checks_pages: bool = False
    """See `Task.checks_pages`."""
    generated_files: tuple[str, ...] = ()
    """What the harness itself writes in the workspace."""
    fingerprints: list[list[Any]]
    """Enough of each secret to redact it, for a process that was not given it."""
    locks: list[str]
    leased: list[str] = []
    lock_owner: str
    """How others are told who holds the locks."""
    notifies: list[str]
    """The outcomes that the owner is to hear of."""
    needs_owner: bool = False
    """Whether something now waits for them, so that they hear of this run whatever its outcome."""
    phase: str = "read"
    deadline: float = 0
    """For a self-started run whose agent has its prompt: when it times out."""

    @property
    def id(self) -> str:
        return self.run.id

    @property
    def routine(self) -> str:
        return self.run.routine

    @property
    def started(self) -> dt.datetime:
        assert self.run.started
        return self.run.started

    @property
    def times_out_at(self) -> dt.datetime:
        """Gives the deadline in the zone of the run's start."""
        return dt.datetime.fromtimestamp(int(self.deadline), self.started.tzinfo)

    def secrets(self) -> tuple[Secret, ...]:
        """Reads the fingerprints as secrets that can be redacted."""
        return tuple(map(read_fingerprint, self.fingerprints))

    def add_notes(self, *notes: str) -> None:
        self.run = replace(self.run, notes=(*self.run.notes, *notes))


class OpenConflict(NamedTuple):
    """Describes a conflict from a save in mid-run, which the agent may yet settle."""

    path: str
    conflict: Conflict
    counts: tuple[int, int]
    """How often the merged file had our version, and theirs."""


@dataclass(slots=True)
class SavedSoFar:
    """Records what a run has saved in mid-run. Changing it needs the repo's write lock."""

    bases: dict[str, str | None] = field(default_factory=dict)
    """For each file that was saved, the blob that the agent now works from."""
    tried: list[str] = field(default_factory=list)
    """Files whose save began and is not known to have ended."""
    wrote: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    conflicts: list[OpenConflict] = field(default_factory=list)


class RunFolder:
    """Holds a run's records and its transcript, under `runs` in the memory's private folder."""

    def __init__(self, repo: Repo, run_id: str) -> None:
        self.path = repo.state_dir / "runs" / run_id
        self.state_file = self.path / "terms.json"
        self.progress_file = self.path / "progress.json"
        self.baseline_file = self.path / "baseline.json"
        self.kept_out = self.path / "kept-out"
        """Where copies of the refused files go."""
        self.alive = FileLock(repo.state_dir / "live" / run_id)
        """A file that exists until the run has ended, and is locked while its runner lives."""

    def begin(self, state: RunState) -> None:
        """Records a new run. Without the write lock, another command could take it for dead."""
        if self.alive.descriptor is None:
            self.alive.acquire()
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.write_state(state)
        sync_folder(self.path.parent)
        sync_folder(self.alive.path.parent)

    def exists(self) -> bool:
        """Tells whether the run has begun, and has not ended."""
        return self.state_file.exists()

    def is_awaited(self) -> bool:
        """Tells whether the run is a self-started one that its agent may still finish."""
        with suppress(FileNotFoundError, DamagedRecordError):  # Recovery ends a damaged run.
            return self.state().deadline > clock.now().timestamp()
        return False

    def state(self) -> RunState:
        """Reads the state, which is stored flat: its own keys, and those of its `Run`."""
        where = str(self.state_file)
        fields = stored.parse_object(self.state_file.read_bytes(), where)
        state = stored.from_fields(fields | {"run": fields}, RunState, where)
        if missing := sorted(_REQUIRED_KEYS - fields.keys()):
            raise DamagedRecordError(f"{where} is not as mdmem wrote it: it lacks {missing[0]}.")
        with suppress(TypeError):
            state.secrets()
            if state.run.started and state.started.tzinfo:
                return state
        raise DamagedRecordError(f"{where} is not as mdmem wrote it: see `started` and `secrets`.")

    def write_state(self, state: RunState) -> None:
        fields = stored.to_fields(state)
        stored.write_record(self.state_file, fields.pop("run") | fields, durable=True)

    def close(self) -> None:
        """Removes the records, and leaves the transcript and the changes that were kept out."""
        for file in (self.state_file, self.progress_file, self.baseline_file, self.alive.path):
            file.unlink(missing_ok=True)


def create_workspace_folder(repo: Repo, run_id: str) -> Path:
    """Gives a place for a workspace outside the checkout. It survives a restart, if it can."""
    folder, name = _workspaces(), _folder_name(repo, run_id)
    if not folder.is_relative_to(repo.root) and ".git" not in folder.parts:
        with suppress(OSError):  # A read-only home.
            (folder / name).mkdir(mode=0o700, parents=True)
            return folder / name / "workspace"
    import tempfile

    return Path(tempfile.mkdtemp(prefix=f"mdmem-{name}-")).resolve() / "workspace"


def find_workspace(repo: Repo, run_id: str) -> Path | None:
    """Looks for a run's workspace without its state, in the places where one is created."""
    import tempfile

    name, temporary = _folder_name(repo, run_id), Path(tempfile.gettempdir()).resolve()
    places = (_workspaces() / name / "workspace", *temporary.glob(f"mdmem-{name}-*/workspace"))
    return next(filter(Path.is_dir, places), None)


def _workspaces() -> Path:
    state_home = os.environ.get("XDG_STATE_HOME") or Path("~/.local/state").expanduser()
    return Path(state_home).resolve() / "mdmem"


def _folder_name(repo: Repo, run_id: str) -> str:
    return f"{hashlib.sha256(bytes(repo.common_dir)).hexdigest()[:8]}-{run_id}"
