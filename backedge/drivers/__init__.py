"""What runs graphs for the debugger."""
