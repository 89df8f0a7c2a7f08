"""Defines the changes that `connect` makes to a harness's files. Each can be repeated or undone."""

import json
import re
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

from mdmem import jsonc
from mdmem.document.encoding import BOM, newline_of, with_newline

MARK = "Written by `mdmem connect`"


class TextChange(Protocol):
    """Changes one file's text. A missing file is empty, and a broken one raises a ValueError."""

    @property
    def path(self) -> str: ...

    @property
    def address(self) -> tuple[str, ...]:
        """Says where in the file the change goes. `connect` stores this, so it must not change."""

    def apply(self, text: str) -> str: ...

    def revert(self, text: str) -> str: ...


class CommandHook(NamedTuple):
    """Adds a hook that runs mdmem, unless the user has one that calls it in a way of their own."""

    path: str
    event: str
    arguments: str
    timeout: int
    prefix: str = ""
    """Shell commands that come before mdmem's."""

    @property
    def address(self) -> tuple[str, ...]:
        return "hooks", self.event, self.arguments

    @property
    def command(self) -> str:
        return f"{self.prefix}mdmem {self.arguments}"

    def apply(self, text: str) -> str:
        if self._find(text):
            return text
        hook = {"type": "command", "command": self.command, "timeout": self.timeout}
        return jsonc.append(text, ("hooks", self.event), {"hooks": [hook]})

    def revert(self, text: str) -> str:
        while found := self._find(text, exactly=True):
            text = jsonc.remove(text, found)
        return text

    def _find(self, text: str, exactly: bool = False) -> tuple[str | int, ...] | None:
        """Finds the keys of the hook, or of its group if it is alone there."""
        for number, group in enumerate(_list_at(jsonc.loads(text), ("hooks", self.event))):
            hooks = _list_at(group, ("hooks",))
            for index, hook in enumerate(hooks):
                command = str(_at(hook, ("command",)))
                is_similar = "mdmem" in command and self.arguments in command
                if command == self.command or (is_similar and not exactly):
                    return ("hooks", self.event, number, *(("hooks", index) if hooks[1:] else ()))
        return None


class JsonKey(NamedTuple):
    """Sets a key of mdmem's own in a JSON file. If the user has changed its value, that stays."""

    path: str
    address: tuple[str, ...]
    value: object

    def apply(self, text: str) -> str:
        is_there = _at(jsonc.loads(text), self.address) is not None
        return text if is_there else jsonc.put(text, self.address, self.value)

    def revert(self, text: str) -> str:
        is_ours = _at(jsonc.loads(text), self.address) == self.value
        return jsonc.remove(text, self.address) if is_ours else text


class JsonItem(NamedTuple):
    """Adds an item to a list in a JSON file."""

    path: str
    keys: tuple[str, ...]
    value: str

    @property
    def address(self) -> tuple[str, ...]:
        return *self.keys, self.value

    def apply(self, text: str) -> str:
        is_there = self.value in _list_at(jsonc.loads(text), self.keys)
        return text if is_there else jsonc.append(text, self.keys, self.value)

    def revert(self, text: str) -> str:
        if self.value not in (items := _list_at(jsonc.loads(text), self.keys)):
            return text
        return jsonc.remove(text, (*self.keys, items.index(self.value)))


class JsonServer(NamedTuple):
    """Adds an MCP server to a JSON file, with an `env` that refers to each variable by its name.

    If the user has changed the server, it stays as it is.
    """

    path: str
    address: tuple[str, ...]
    value: Mapping[str, object]
    variables: Sequence[str] = ()

    def apply(self, text: str) -> str:
        text = JsonKey(self.path, self.address, self.value).apply(text)
        if self._is_ours(text):
            for name in self.variables:
                text = JsonKey(self.path, (*self.address, "env", name), _by_name(name)).apply(text)
        return text

    def revert(self, text: str) -> str:
        return jsonc.remove(text, self.address) if self._is_ours(text) else text

    def _is_ours(self, text: str) -> bool:
        server = _at(jsonc.loads(text), self.address)
        names = _at(server, ("env",))
        env = {"env": {name: _by_name(name) for name in names}} if isinstance(names, dict) else {}
        return bool(server == {**self.value, **env})


class TomlTable(NamedTuple):
    """Adds a table at the end of a TOML file, or brings the one that it added up to date.

    If the user has changed the table, it stays as it is.
    """

    path: str
    address: tuple[str, ...]
    body: str
    growing: str = ""
    """The key of a list that each `connect` may add to."""

    def apply(self, text: str) -> str:
        if (table := self._table_in(text)) is None:
            changed = text + self._block(text, self.body, gap="\n" if text else "")
            self._table_in(changed)  # Raises for an inline table, which can't be added to.
            return changed
        if not (written := self._written(text)):
            return text
        body, wanted = self.body, _list_at(tomllib.loads(self.body), (self.growing,))
        if wanted:
            items = json.dumps(list(dict.fromkeys([*_list_at(table, (self.growing,)), *wanted])))
            body = body.replace(json.dumps(wanted), items)
        return text.replace(written, self._block(text, body))

    def revert(self, text: str) -> str:
        if not (written := self._written(text)):
            return text
        return text.replace(newline_of(text) + written, "").replace(written, "")

    def _written(self, text: str) -> str | None:
        """Finds the lines that any release wrote for the table, if they are still all of it."""
        table, wanted = self._table_in(text), tomllib.loads(self.body)
        if table == wanted and (block := self._block(text, self.body)) in text:
            return block
        found = re.search(re.escape(self._block(text, "")) + r"(?:[\w.]+ = .*\n)+", text)
        if not found or not isinstance(table, dict):
            return None
        if any(key != self.growing and wanted.get(key) != value for key, value in table.items()):
            return None
        with suppress(ValueError):  # A line of the user's would be left to the table above.
            if self._table_in(found[0]) == table:
                return found[0]
        return None

    def _table_in(self, text: str) -> object:
        return _at(tomllib.loads(text.removeprefix(BOM)), self.address)

    def _block(self, text: str, body: str, gap: str = "") -> str:
        block = f"{gap}# {MARK}.\n[{'.'.join(self.address)}]\n{body}"
        return with_newline(block, newline_of(text))


class ManagedFile(NamedTuple):
    """Writes a whole file, whose text must have `MARK`. A user's file of that name stays."""

    path: str
    text: str

    @property
    def address(self) -> tuple[str, ...]:
        return ()

    def apply(self, text: str) -> str:
        return self.text if not text or MARK in text else text

    def revert(self, text: str) -> str:
        return "" if MARK in text else text


def _by_name(variable: str) -> str:
    return f"${{{variable}:-}}"  # With no default, one that is not set would be left as this text.


def _at(value: Any, keys: tuple[str, ...]) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _list_at(value: Any, keys: tuple[str, ...]) -> list[Any]:
    found = _at(value, keys)
    return found if isinstance(found, list) else []
