"""The bundled graphs, by the name that follows `example:`. Each is `module:showcase`, imported when it is asked for."""

CATALOGUE = {
    "rag": "backedge.agent.showcase:SHOWCASE",
}
