"""The bundled corrective-RAG agent."""
