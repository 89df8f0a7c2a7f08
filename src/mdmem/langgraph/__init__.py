"""Serves the memory as LangGraph's long-term store. This needs the extra `langgraph`."""

from importlib.util import find_spec

from mdmem.errors import missing_extra

if not find_spec("langgraph"):
    raise ImportError(missing_extra("`mdmem.langgraph`", "langgraph"))

from mdmem.langgraph.store import MdmemStore

__all__ = ["MdmemStore"]
