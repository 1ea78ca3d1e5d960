"""Backedge, a terminal debugger for LangGraph."""
