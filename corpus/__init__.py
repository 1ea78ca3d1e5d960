"""Documents, chunks and the index that the bundled agent searches."""

from pathlib import Path

_SAMPLE = Path(__file__).resolve().parent / "sample"

SAMPLE_DOCS = _SAMPLE / "docs"
SAMPLE_GLOSSARY = _SAMPLE / "glossary.json"
SAMPLE_QUESTIONS = _SAMPLE / "questions.json"
