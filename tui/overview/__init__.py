"""The overview of many threads, and two of them side by side. It is imported when it is first opened."""
