"""Nearness in meaning, from a local model. The vectors are cached by each entry's content."""

import sqlite3
import time
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from pathlib import Path

from mdmem.document.entry import derive_id, without_markers
from mdmem.document.log import after_date
from mdmem.errors import missing_extra
from mdmem.recall.index import Index
from mdmem.recall.ranking import Scope

try:
    import numpy as np

    from mdmem.recall.encoder import load_encoder
except ImportError:
    raise missing_extra("The line `embeddings` in mdmem.toml", "embeddings") from None

_BATCH = 5000


class Meanings:
    """How near each entry is to one query."""

    def __init__(
        self, cache: Path, model: str, index: Index, query: str, progress: Callable[[str], None]
    ) -> None:
        folder = cache.parent.parent / Path(model).expanduser()
        self._encoder = load_encoder(str(folder) if folder.is_dir() else model)
        self._file = cache / f"vectors-{derive_id(self._encoder.identity)}.sqlite"
        self._index, self._query, self._progress = index, query, progress
        self._units, self._scores = np.zeros(0, np.int64), np.zeros(0, np.float32)

    def nearest(self, scope: Scope, count: int) -> list[int]:
        try:
            self._score(str(self._file), scope)
        except sqlite3.Error:
            with suppress(OSError):
                self._file.unlink()
            self._score("", scope)
        best = np.argsort(-self._scores, kind="stable")[:count]
        return [int(self._units[each]) for each in best if self._scores[each] > 0]

    def scores(self, units: Collection[int]) -> dict[int, float]:
        """In standard deviations above the mean, since each model has a scale of its own."""
        wanted = np.isin(self._units, list(units))
        scores = np.maximum(self._scores[wanted], 0).round(4)
        return dict(zip(self._units[wanted].tolist(), scores.tolist(), strict=True))

    def _score(self, name: str, scope: Scope) -> None:
        query = self._encoder.encode(self._query)
        rows = self._index.database.execute(f"SELECT unit, digest FROM units WHERE 1{scope.sql()}")
        units, scores, shown, done = [], [], time.monotonic(), 0
        with closing(sqlite3.connect(name, timeout=120)) as vectors:
            vectors.execute(
                "CREATE TABLE IF NOT EXISTS vectors (digest TEXT PRIMARY KEY, vector BLOB)"
            )
            while batch := rows.fetchmany(_BATCH):
                select = f"SELECT * FROM vectors WHERE digest IN ({', '.join('?' * len(batch))})"
                known = dict(vectors.execute(select, [digest for _, digest in batch]))
                new = {}
                for unit, digest in (row for row in batch if row[1] not in known):
                    known[digest] = new[digest] = self._vector(unit)
                    done += 1
                    if time.monotonic() - shown > 2:
                        self._progress(f"embedding: {done:,} entries so far")
                        shown = time.monotonic()
                with vectors:
                    vectors.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", new.items())
                matrix = np.frombuffer(b"".join(known[digest] for _, digest in batch), np.int8)
                scores.append(matrix.reshape(len(batch), -1).astype(np.float32) @ query)
                units.append(np.array([unit for unit, _ in batch]))
        if units:
            raw = np.concatenate(scores)
            self._units, self._scores = np.concatenate(units), (raw - raw.mean()) / (raw.std() or 1)

    def _vector(self, unit: int) -> bytes:
        text = after_date(without_markers(self._index.entry(unit).text).lstrip("#-*+| "))
        return (self._encoder.encode(text) * 300).round().clip(-127, 127).astype(np.int8).tobytes()
