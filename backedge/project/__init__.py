"""What the user names and configures, read without running any of their code: targets, files and settings."""
