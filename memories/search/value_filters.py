"""A filter on an item's value, as SQL. The notation is that of LangGraph's stores."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from django.db.models import BooleanField, F, Func

from memories.errors import Invalid

ORDERINGS = {"$gt": ">", "$gte": ">=", "$lt": "<", "$lte": "<="}
# The lengths are bounded so that Postgres can cast any match to a number.
NUMERAL = r"^[-+]?[0-9]{1,255}(\.[0-9]{1,255})?([eE][-+]?[0-9]{1,3})?$"

Sql = tuple[str, list[Any]]


class ValueTest(Func):
    """Whether the JSON text in `column` has these fields."""

    output_field = BooleanField()

    def __init__(self, column: str, wanted: Mapping[str, Any]) -> None:
        super().__init__(F(column))
        self.test = _all(_matches([name], inner) for name, inner in wanted.items())

    def as_sql(self, compiler: Any, connection: Any, *_: Any, **__: Any) -> Any:
        column, _no_params = compiler.compile(self.get_source_expressions()[0])
        test, params = self.test
        # OFFSET has the text parsed once, however many tests there are.
        return f"(SELECT {test} FROM (SELECT {column}::jsonb AS v OFFSET 0) AS parsed)", params


def _all(tests: Iterable[Sql]) -> Sql:
    tests = list(tests)
    params = [param for _, each in tests for param in each]
    return f"({' AND '.join(test for test, _ in tests) or 'true'})", params


def _matches(path: list[str], wanted: Any) -> Sql:
    if isinstance(wanted, list) and any(isinstance(each, list | dict) for each in wanted):
        length = "jsonb_array_length(v #> %s::text[])"
        shape = f"CASE jsonb_typeof(v #> %s::text[]) WHEN 'array' THEN {length} END = %s"
        inner = (_matches([*path, str(place)], each) for place, each in enumerate(wanted))
        return _all([(shape, [path, path, len(wanted)]), *inner])
    if not isinstance(wanted, dict):
        return _compared(path, "$eq", wanted)
    if any(name.startswith("$") for name in wanted):
        return _all(_compared(path, *test) for test in wanted.items())
    inner = (_matches([*path, name], each) for name, each in wanted.items())
    return _all([("jsonb_typeof(v #> %s::text[]) = 'object'", [path]), *inner])


def _compared(path: list[str], operator: str, operand: Any) -> Sql:
    if operator in ("$eq", "$ne"):
        sign = "=" if operator == "$eq" else "<>"
        return f"coalesce(v #> %s::text[], 'null') {sign} %s::jsonb", [path, json.dumps(operand)]
    if operator not in ORDERINGS:
        known = ", ".join(["$eq", "$ne", *ORDERINGS])
        raise Invalid.field("filter", f"'{operator[:80]}' is no test. There are {known}.")
    if type(operand) not in (int, float, str):
        raise Invalid.field("filter", f"{operator} needs a number or a string.")
    kind, text, sign = "jsonb_typeof(v #> %s::text[])", "(v #>> %s::text[])", ORDERINGS[operator]
    if isinstance(operand, str) and not re.fullmatch(NUMERAL, operand):
        return f"({kind} = 'string' AND {text} COLLATE \"C\" {sign} %s)", [path, path, operand]
    number = f"CASE WHEN {kind} = 'number' OR {text} ~ %s THEN {text}::numeric END"
    return f"{number} {sign} %s::numeric", [path, path, NUMERAL, path, str(operand)]
