"""Serves the memory as LangGraph's long-term store. This needs the extra `langgraph`."""

from mdmem.errors import require_extra

require_extra("`mdmem.langgraph`", "langgraph", "langgraph")

from mdmem.langgraph.store import MdmemStore  # noqa: E402

__all__ = ["MdmemStore"]
