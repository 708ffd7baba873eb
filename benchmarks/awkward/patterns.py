"""Finds the project's regular expressions, and derives from each the texts that could slow it."""

import ast
import gc
import importlib
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, product
from pathlib import Path
from re import _compiler, _parser  # Python has no public way to look into a pattern
from re import _constants as ops
from typing import Any

from benchmarks.awkward.measuring import Subject, Text

ROOT = Path(__file__).parents[2]
PACKAGES = [ROOT / "memories", ROOT / "remem", ROOT / "tasks", ROOT / "clients/python/remem_client"]
ANCHORED = {"match", "fullmatch"}
METHODS = {*ANCHORED, "search", "findall", "finditer", "split", "sub", "subn"}
REPEATS = (ops.MAX_REPEAT, ops.MIN_REPEAT, ops.POSSESSIVE_REPEAT)
ONE_CHARACTER = (ops.LITERAL, ops.NOT_LITERAL, ops.ANY, ops.IN)
ALPHABET = " \n\taA0_-.,:=/\\\"'`<[(*#?!é中"
# A repeat with a bound below this cannot make a pattern slow.
LONG_REPEAT = 200
USUAL_BYTES = 1_000

Use = tuple[re.Pattern[str], str]  # a pattern, and the method that is called on it


def subjects() -> Iterator[Subject]:
    for (pattern, method), place in uses().items():
        if texts := texts_against(pattern):
            name, run = f"{place} {method}", getattr(pattern, method)
            yield Subject(name, run, texts, USUAL_BYTES, second_try_bytes=10 * USUAL_BYTES)


def uses() -> dict[Use, str]:
    """With the file and line of each. A pattern whose use isn't plain to see counts as searched."""
    called: dict[Use, str] = {}
    mentioned: dict[re.Pattern[str], str] = {}
    for file, names in _modules():
        lines = file.read_bytes().splitlines()
        for node in ast.walk(ast.parse(file.read_bytes())):
            place = f"{file.relative_to(ROOT)}:{getattr(node, 'lineno', 0)}"
            for pattern, method in _uses_in(node, names):
                if isinstance(pattern, re.Pattern) and isinstance(pattern.pattern, str):
                    called.setdefault((pattern, method if method in ANCHORED else "findall"), place)
            for pattern in _patterns_in(node, names, lines):
                mentioned.setdefault(pattern, place)
    for pattern, place in sorted(mentioned.items(), key=lambda each: -len(each[0].pattern)):
        if not any(pattern.pattern in known.pattern for known, _ in called):
            called[pattern, "findall"] = place
    return called


def _modules() -> Iterator[tuple[Path, dict[str, Any]]]:
    for package in PACKAGES:
        for file in sorted(package.rglob("*.py")):
            name = ".".join(file.relative_to(package.parent).with_suffix("").parts)
            yield file, vars(importlib.import_module(name.removesuffix(".__init__")))


def _uses_in(node: ast.AST, names: dict[str, Any]) -> list[tuple[Any, str]]:
    """As in `re.sub("a+", "", text)`, `WORD.match`, or `for each in WORDS: each.match(text)`."""
    match node:
        case ast.Call(ast.Attribute(ast.Name("re"), method), [source, *more]) if method in METHODS:
            values = [_value(each, names) for each in (*more, *(k.value for k in node.keywords))]
            flags = [each for each in values if isinstance(each, re.RegexFlag)]
            return [(_compiled(_value(source, names), *flags), method)]
        case ast.Attribute(owner, method) if method in METHODS:
            return [(_value(owner, names), method)]
        case ast.For(_, table):
            methods = {each.attr for each in ast.walk(node) if isinstance(each, ast.Attribute)}
            return list(product(_compiled_within(_value(table, names)), methods & METHODS))
    return []


def _patterns_in(node: ast.AST, names: dict[str, Any], lines: list[bytes]) -> list[re.Pattern[str]]:
    """Those in a constant, also inside a table, and any raw string that compiles."""
    found = []
    match node:
        case ast.Name(name, ast.Store()) if name in names:
            found = _compiled_within(names[name])
        case ast.Constant(str()) | ast.JoinedStr():
            if lines[node.lineno - 1].startswith((b'r"', b"r'", b'rf"', b"rf'"), node.col_offset):
                found = [_compiled(_value(node, names))]
    return [each for each in found if each and isinstance(each.pattern, str)]


def _compiled_within(value: object) -> list[re.Pattern[str]]:
    if isinstance(value, dict | list | tuple | set | frozenset):
        return [each for inner in gc.get_referents(value) for each in _compiled_within(inner)]
    return [value] if isinstance(value, re.Pattern) else []


def _value(node: ast.expr, names: dict[str, Any]) -> Any:
    """The value of an expression of constants, or None. Nothing is called."""
    if not any(isinstance(each, ast.Call) for each in ast.walk(node)):
        with suppress(NameError, AttributeError, LookupError, TypeError):
            return eval(ast.unparse(node), names)
    return None


def _compiled(source: Any, flags: int = 0) -> re.Pattern[str] | None:
    with suppress(re.error, TypeError):
        return re.compile(source, flags)
    return None


def texts_against(pattern: re.Pattern[str]) -> list[Text]:
    """For each long repeat: a run of what it matches, and many starts that never finish."""
    tree = _parser.parse(pattern.pattern, pattern.flags)
    texts = []
    for lead, units in _Sampler(tree).repeats(tree, ""):
        texts += [Text("", lead, "\0")] if lead else []
        for unit in filter(None, units):
            texts += [Text(lead, unit, end) for end in ("\0", "x", "\nx")]
            texts += [Text("x", unit, "x\0"), Text("", lead + unit, "\0")]
    return list(dict.fromkeys(texts))


class _Sampler:
    """Makes short texts that the parts of a parsed pattern match."""

    MOST = 32

    def __init__(self, tree: Any) -> None:
        self.state = tree.state

    def repeats(self, sequence: Any, lead: str) -> Iterator[tuple[str, list[str]]]:
        """For each long repeat, a text that leads up to it, and texts that it repeats."""
        for op, argument in sequence:
            if op in REPEATS and argument[1] >= LONG_REPEAT:
                yield lead, self.samples(argument[2])
            for inner in self.inner(op, argument):
                yield from self.repeats(inner, lead)
            lead += self.samples([(op, argument)])[0]

    def inner(self, op: Any, argument: Any) -> list[Any]:
        if op is ops.BRANCH:
            return list(argument[1])
        if op in (*REPEATS, ops.SUBPATTERN, ops.ASSERT, ops.ASSERT_NOT):
            return [argument[-1]]
        return [argument] if op is ops.ATOMIC_GROUP else []

    def samples(self, sequence: Any) -> list[str]:
        """The shortest text comes first, and each other one differs from it in one place."""
        choices = [self.choices(op, argument) for op, argument in sequence]
        first = [each[0] for each in choices]
        others = (
            "".join([*first[:place], choice, *first[place + 1 :]])
            for place, each in enumerate(choices)
            for choice in each[1:]
        )
        return list(dict.fromkeys(chain(["".join(first)], others)))[: self.MOST]

    def choices(self, op: Any, argument: Any) -> list[str]:
        if op in ONE_CHARACTER:
            return self.characters(op, argument)
        if op in (ops.ASSERT, ops.ASSERT_NOT):
            return [""]
        found = [text for inner in self.inner(op, argument) for text in self.samples(inner)]
        if op in REPEATS:
            return [found[0] * argument[0], *(text * max(argument[0], 1) for text in found)]
        return found or [""]

    def characters(self, op: Any, argument: Any) -> list[str]:
        if op is ops.LITERAL:
            return [chr(argument)]
        members = argument if op is ops.IN else []
        named = [
            chr(of if kind is ops.LITERAL else of[0])
            for kind, of in members
            if kind in (ops.LITERAL, ops.RANGE)
        ]
        test = _compiler.compile(_parser.SubPattern(self.state, [(op, argument)]))
        return list(filter(test.match, dict.fromkeys([*ALPHABET, *named[: self.MOST]]))) or [""]
