"""The merge of two versions of a file, from bytes to bytes."""

from mdmem.document.conflict import Resolve
from mdmem.document.encoding import decode
from mdmem.store.config import Kind


def merge_file(
    path: str, kind: Kind | None, base: bytes, ours: bytes, theirs: bytes, resolve: Resolve
) -> bytes | None:
    """The merged file, in the encoding of `theirs`. None if both changed a file that is binary."""
    if ours in (base, theirs):
        return theirs
    if theirs == base:
        return ours
    was, mine, landed = decode(base), decode(ours), decode(theirs)
    if not was or not mine or not landed:
        return None
    from mdmem.document.merge import merge  # Most saves meet no other writer.

    log_path = path if kind == "log" else None
    return landed.encode(merge(was.text, mine.text, landed.text, resolve, log_path))
