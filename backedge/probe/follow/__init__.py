"""Follows LangGraph's loops and LangChain's callbacks, and fills a recording from them."""
