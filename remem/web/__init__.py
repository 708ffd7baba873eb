"""The HTTP front: what a request passes on its way to Django or MCP."""
