"""The tools for agents. Each is defined once, and served by MCP and to the built-in agent."""
