"""What hooks keep about each conversation in a checkout: how things stood when it started."""

import hashlib
import json
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from mdmem.store.baseline import Baseline, take_baseline
from mdmem.store.home import Home
from mdmem.store.pending import latest
from mdmem.system import replace_file

_KEPT = 30 * 24 * 3600


@dataclass(frozen=True, slots=True)
class Chat:
    id: str
    transcript: str
    """The harness's own file, if it names one."""
    baseline: Baseline


def start_chat(home: Home, chat_id: str, transcript: str) -> None:
    """From here on, a change in the checkout counts as this conversation's."""
    _keep(home, Chat(chat_id, transcript, take_baseline(home, latest(home).config)))
    for file in _folder(home).glob("*.json"):
        with suppress(FileNotFoundError):
            if time.time() - file.stat().st_mtime > _KEPT:
                file.unlink()


def find_chat(home: Home, chat_id: str) -> Chat | None:
    return _read(_file(home, chat_id))


def all_chats(home: Home) -> Iterator[Chat]:
    return filter(None, map(_read, _folder(home).glob("*.json")))


def leave_out(home: Home, paths: list[str]) -> None:
    """Keeps a hook from saving the edits that a run was not allowed to make."""
    if paths and (chats := list(all_chats(home))):
        now = take_baseline(home, latest(home).config)
        for chat in chats:
            edits = chat.baseline.edits | {p: now.edits[p] for p in paths if p in now.edits}
            _keep(home, Chat(chat.id, chat.transcript, Baseline(now.commits, edits)))


def _keep(home: Home, chat: Chat) -> None:
    replace_file(_file(home, chat.id), json.dumps(asdict(chat)).encode(), mode=0o600)


def _read(file: Path) -> Chat | None:
    with suppress(FileNotFoundError, ValueError):
        values = json.loads(file.read_bytes())
        return Chat(values["id"], values["transcript"], Baseline(**values["baseline"]))
    return None


def _folder(home: Home) -> Path:
    return home.repo.git_dir / "mdmem" / "chats"


def _file(home: Home, chat_id: str) -> Path:
    return _folder(home) / f"{hashlib.sha256(ascii(chat_id).encode()).hexdigest()[:16]}.json"
