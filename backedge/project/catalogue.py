"""The bundled graphs, by the name that follows `example:`. Each is `module:showcase`, imported when it is asked for."""

CATALOGUE = {
    "rag": "backedge.agent.showcase:SHOWCASE",
    "support": "backedge.examples.showcases:SUPPORT",
    "investigator": "backedge.examples.showcases:INVESTIGATOR",
    "triage": "backedge.examples.showcases:TRIAGE",
    "fanout": "backedge.examples.showcases:FANOUT",
    "team": "backedge.examples.showcases:TEAM",
    "research": "backedge.examples.showcases:RESEARCH",
    "mistakes": "backedge.examples.mistakes_showcase:SHOWCASE",
}
