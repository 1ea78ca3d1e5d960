"""The MCP server: the reading commands and an offline replay, as tools for a coding agent."""
