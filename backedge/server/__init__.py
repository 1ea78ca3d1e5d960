"""A LangGraph Agent Server, as a source and a driver."""
