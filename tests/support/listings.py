"""Rewrites remem/mcp/listings.json from the catalogue: `python -m tests.support.listings`."""

import asyncio
import json

from remem import bootstrap
from remem.mcp import proxy


def current():
    from memories.access import Caller
    from remem.mcp import catalogue, server

    writer = Caller("default", "write", ("default",))
    found = {
        set_name: [tool.listing(name) for name, tool in tools.items() if writer.may(tool.role)]
        for set_name, tools in catalogue.SETS.items()
    }
    for handler in (server.list_resources, server.list_templates):
        result = asyncio.run(handler(None, None)).model_dump(by_alias=True, exclude_none=True)
        found |= {name: each for name, each in result.items() if name.startswith("resource")}
    return found


if __name__ == "__main__":
    bootstrap.setup_django()
    # One entry on each line.
    lists = (f'"{k}": [\n' + ",\n".join(map(json.dumps, v)) + "\n]" for k, v in current().items())
    proxy.LISTINGS.write_text("{\n" + ",\n".join(lists) + "\n}\n")
