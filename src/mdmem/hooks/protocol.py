"""The JSON that hooks speak. Claude Code, Codex and Gemini CLI share it, as do our plugins."""

import json
from contextlib import suppress
from pathlib import Path

from mdmem.errors import MdmemError
from mdmem.harness.adapter import Event
from mdmem.hooks.events import Call, on_start, on_stop
from mdmem.hooks.setups import SETUPS
from mdmem.memory.access import access


def answer_hook(folder: Path, harness: str, event: str, data: bytes) -> dict[str, object]:
    """The hook's output. A failure is told to the person, and never stops the conversation."""
    given = Event(None)
    with suppress(ValueError, RecursionError):
        given = Event(json.loads(data))
    call = Call(
        harness,
        given["session_id"].text,
        given["transcript_path"].text,
        given["source"].text == "compact",
        given["last_assistant_message"].text or given["prompt_response"].text,
    )
    answer: dict[str, object] = {}
    told: list[str] = []
    try:
        with access(folder) as opened:
            if opened.in_workspace:  # The runner does all of this.
                return {}
            if event == "start":
                setup = SETUPS[harness]
                text = on_start(opened, call, setup.cap, not setup.finds_rules(opened.root))
                answer["hookSpecificOutput"] = {
                    "hookEventName": "SessionStart",
                    "additionalContext": text,
                }
            elif reason := on_stop(opened, call):
                answer |= {"decision": "block", "reason": reason}
            told, opened.home.warnings[:] = opened.home.warnings[:], []
    except MdmemError as error:
        told.append(f"The memory was not {'read' if event == 'start' else 'saved'}. {error}")
    if told:
        answer["systemMessage"] = "mdmem: " + "\n".join(dict.fromkeys(told))
    return answer
