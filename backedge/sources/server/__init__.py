"""A LangGraph Agent Server as a source."""
