"""MCP clients of the gateway: a server of workflows, and a proxy in front of any other server."""
