"""Bytes to text and back, so that a file keeps the encoding it was saved in."""

import codecs
from contextlib import suppress
from typing import NamedTuple

BOM = "\ufeff"


class Decoded(NamedTuple):
    """A file's text. A BOM and CRLF stay in it; old Mac line ends are read as LF."""

    text: str
    codec: str = "utf-8"
    carriage_returns: bool = False

    def encode(self, text: str) -> bytes:
        """`text` as this file would store it. `encode(self.text)` is the file, byte for byte."""
        if self.carriage_returns:
            text = text.replace("\n", "\r")
        if self.codec == "utf-8":
            return text.encode("utf-8", "surrogateescape")
        # Markdown reads character references, so no character is lost to a small code page.
        return text.encode(self.codec, "xmlcharrefreplace")


def decode(data: bytes) -> Decoded | None:
    """Reads UTF-8, UTF-16 with a BOM, and Windows-1252. Returns None for a binary file."""
    text, codec = _characters(data)
    if "\0" in text:
        return None
    if "\r" in text and "\n" not in text:
        return Decoded(text.replace("\r", "\n"), codec, carriage_returns=True)
    return Decoded(text, codec)


def decode_revision(data: bytes, of: Decoded) -> Decoded | None:
    """Decodes a later version of a file. An agent adds UTF-8 lines even to a Windows-1252 file."""
    if of.codec != "cp1252" or (decoded := decode(data)) is None or decoded.codec != "utf-8":
        return decode(data)
    lines = (readable(_characters(line)[0]) for line in data.splitlines(keepends=True))
    return Decoded("".join(lines), "cp1252")


def _characters(data: bytes) -> tuple[str, str]:
    for mark, codec in (
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (b"", "utf-8"),
    ):
        if data.startswith(mark):
            with suppress(UnicodeDecodeError):
                return data.decode(codec), codec
    if data.decode("utf-8", "ignore").isascii():
        with suppress(UnicodeDecodeError):
            return data.decode("cp1252"), "cp1252"
    # UTF-8 with some damage: the stray bytes ride along as surrogates.
    return data.decode("utf-8", "surrogateescape"), "utf-8"


def readable(text: str) -> str:
    """`text` with its stray bytes replaced, so that any encoder accepts it."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def newline_of(text: str) -> str:
    """The line end that most lines of `text` have."""
    return "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"


def with_newline(text: str, newline: str) -> str:
    """`text` with every line ending in `newline`."""
    text = text.replace("\r\n", "\n")
    return text if newline == "\n" else text.replace("\n", newline)


def lines_of(text: str) -> list[str]:
    """The lines with their ends. Unlike `str.splitlines`, only LF ends a line, as in git."""
    *whole, rest = text.split("\n")
    return [line + "\n" for line in whole] + ([rest] if rest else [])
