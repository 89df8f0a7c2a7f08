"""Writes an item of LangGraph's store as a markdown page, and reads it back."""

import datetime as dt
import json
import re
from contextlib import suppress
from typing import Any

from langgraph.store.base import Item

from mdmem.errors import MdmemError, UsageError

_PAGE = r"(?s)\A\ufeff?---\n(.*?)\n---(?:\n|\Z)(.*)"
_PLAIN_NAME = r"[^\W\d][\w-]*"
_FIELD = rf'[-*+] ({_PLAIN_NAME}|"(?:[^"\\]|\\.)*"):(?: (.*))?'


def to_page(item: Item) -> str:
    """Gives frontmatter, and a bullet for each field: plain text as it is, and the rest as JSON."""
    head = {
        "namespace": _json(item.namespace),
        "key": _json(item.key),
        "created": item.created_at.isoformat(),
        "updated": item.updated_at.isoformat(),
    }
    try:
        value = json.loads(json.dumps(dict(item.value), allow_nan=False))
    except (TypeError, ValueError) as error:
        raise UsageError(f"Nothing was saved: {item.key!r} is not JSON. {error}.") from None
    fields = (f"- {_name(name)}: {_value(each)}\n" for name, each in value.items())
    return "".join(["---\n", *(f"{k}: {v}\n" for k, v in head.items()), "---\n", *fields])


def from_page(path: str, text: str) -> Item:
    """Reads a page that `to_page` wrote, and that a person may have edited."""
    page = re.match(_PAGE, text.replace("\r\n", "\n"))
    with suppress(KeyError, TypeError, ValueError):
        head = dict(re.findall(r"(?m)^(\w+): +(.*?) *$", page[1] if page else ""))
        namespace, key = tuple(json.loads(head["namespace"])), json.loads(head["key"])
        created, updated = (dt.datetime.fromisoformat(head[e]) for e in ("created", "updated"))
        assert page
        value = dict(_field(path, line) for line in page[2].split("\n") if line.strip())
        return Item(
            value=value, key=key, namespace=namespace, created_at=created, updated_at=updated
        )
    raise MdmemError(
        f"{path} is in the store's folder, and lacks an item's frontmatter: namespace, key, "
        "created and updated. Restore that with git, or move the file.",
        code="bad-content",
    )


def _field(path: str, line: str) -> tuple[str, Any]:
    if not (found := re.fullmatch(_FIELD, line.rstrip())):
        message = f"{path} has a line that is not like `- name: value`: {line[:60]!r}. Mend it."
        raise MdmemError(message, code="bad-content")
    return json.loads(found[1]) if found[1][0] == '"' else found[1], _parsed(found[2] or "")


def _parsed(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text.strip()


def _name(name: str) -> str:
    return name if re.fullmatch(_PLAIN_NAME, name) else _json(name)


def _value(value: Any) -> str:
    is_plain = isinstance(value, str) and value.isprintable() and "<!--" not in value
    return value if is_plain and value and _parsed(value) == value else _json(value)


def _json(value: Any) -> str:
    """Gives one line of JSON, in which every script stays readable and nothing opens a comment."""
    text = json.dumps(value, ensure_ascii=False).replace("<!--", "\\u003c!--")
    return "".join(each if each.isprintable() else json.dumps(each)[1:-1] for each in text)
