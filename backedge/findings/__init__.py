"""Names the mistakes that raise nothing."""
