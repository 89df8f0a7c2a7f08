"""The built-in agent, on pydantic-ai. `harness.builtin` starts it."""
