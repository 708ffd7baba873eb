"""Everything that a program can be written against, as one line for each name.

A line that starts with "needs" names what a caller must supply. No release may add one to
something that exists. Of the other lines, none may go.
"""

import argparse

from drf_spectacular.generators import SchemaGenerator

from remem import config
from remem.cli import build_parser
from remem.mcp import catalogue

NEEDS = "needs "


def lines():
    return sorted({*_routes(), *_tools(), *_command(build_parser()), *_settings()})


def _routes():
    document = SchemaGenerator().get_schema(public=True)
    components = document["components"]["schemas"]
    for name, schema in components.items():
        yield from _schema(f"schema {name}", schema)
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            route = f"route {method.upper()} {path}"
            yield route
            yield f"{route} is called {operation['operationId']}"
            for parameter in operation.get("parameters", ()):
                yield from _schema(f"{route} ?{parameter['name']}", parameter["schema"])
                if parameter.get("required"):
                    yield f"{NEEDS}{route}: {parameter['name']}"
            bodies = {"takes": operation.get("requestBody", {})}
            bodies |= {f"gives {c}": body for c, body in operation["responses"].items() if c < "3"}
            for verb, body in bodies.items():
                for content in body.get("content", {}).values():
                    yield from _schema(f"{route} {verb}", content["schema"])


def _schema(place, schema):
    yield place
    if kind := schema.get("type") or schema.get("$ref", "").rpartition("/")[2]:
        yield f"{place} is {kind}"
    if "default" in schema:
        yield f"{place} defaults to {schema['default']}"
    yield from (f"{place} may be {value}" for value in schema.get("enum", ()))
    for name, inner in schema.get("properties", {}).items():
        yield from _schema(f"{place}.{name}", inner)
    if schema.get("additionalProperties") is False:  # a request
        yield from (f"{NEEDS}{place}: {name}" for name in schema.get("required", ()))
    for inner in [*schema.get("allOf", ()), *schema.get("oneOf", ())]:
        yield from _schema(place, inner)
    if "items" in schema:
        yield from _schema(f"{place}[]", schema["items"])


def _tools():
    for name, tool in catalogue.TOOLS.items():
        yield f"tool {name}"
        for argument, field in tool.takes().fields.items():
            yield f"tool {name} {argument}"
            if field.required:
                yield f"{NEEDS}tool {name}: {argument}"
    yield from (f"resource {uri}" for uri in (*catalogue.RESOURCES, catalogue.GRAPH_PREFIX))


def _command(parser):
    place = f"command {parser.prog}"
    yield place
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for inner in action.choices.values():
                yield from _command(inner)
            continue
        for name in action.option_strings or [action.dest]:
            yield f"{place} {name}"
            yield from (f"{place} {name} {choice}" for choice in action.choices or ())
            if action.required:
                yield f"{NEEDS}{place}: {name}"


def _settings():
    keys = [*config.FILE_KEYS, *config.INTERVAL_KEYS]
    keys += [f"embedding.models.{key}" for key in config.MODEL_KEYS]
    yield from (f"setting {key}" for key in keys)
    variables = (about["variable"] for about in config.OPTIONS.values())
    yield from (f"variable {name}" for name in variables if name)
