"""Documents, chunks and the index that the bundled agent searches."""
