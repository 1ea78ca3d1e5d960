"""A LangGraph Agent Server as a driver."""
