"""What only a live run can show, noted for the rules in `backedge.findings`."""
