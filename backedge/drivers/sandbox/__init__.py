"""The Linux sandbox of a replay. Namespaces cut a program off, and a supervisor sees and opens its connections."""
