"""Records what models, tools and HTTP servers answer, and gives those answers back in place of the calls."""
