"""Puts a desk that ran on prompts alone under the guardrails, for `adopt --trading`."""
