"""What a tool is made of, and how a call reaches its answer."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from memories.access import Caller
from memories.api.operations import Values
from memories.api.serializers.base import Input, built
from memories.vocabulary import Role
from remem.mcp import arguments


@dataclass(frozen=True)
class Tool:
    description: str
    takes: type[Input]
    answer: Callable[[Values, Caller], Values]
    role: Role = Role.WRITE
    destructive: bool = False
    idempotent: bool = False
    # May run for minutes, so it must not take a thread from recalls.
    slow: bool = False
    unlisted: Collection[str] = ()
    # Whether the model reads the answer's `text` alone, and whether programs get all of it too.
    plain: bool = False
    structured: bool = True

    @cached_property
    def schema(self) -> arguments.Schema:
        return arguments.schema_of(built(self.takes), self.unlisted)  # type: ignore[arg-type]

    def listing(self, name: str) -> dict[str, Any]:
        """The tool as `tools/list` shows it."""
        hints = {
            "readOnlyHint": self.role == Role.READ,
            "destructiveHint": self.destructive,
            "openWorldHint": False,
        }
        if self.idempotent:
            hints["idempotentHint"] = True
        return {
            "name": name,
            "description": self.description,
            "inputSchema": self.schema,
            "annotations": hints,
        }

    def call(self, given: Mapping[str, Any], by: Caller) -> Values:
        by.require(self.role)
        values = arguments.checked(self.takes, arguments.with_whole_ids(self.takes, given, by))
        return {"success": True, **self.answer(values, by)}
