"""Distilling conversations into facts, with the language model that `[llm]` names."""
