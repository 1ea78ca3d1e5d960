"""What every front end calls. Import its modules by name: a reading command must not wait for those that run code."""
