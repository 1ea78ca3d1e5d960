"""Runs the real command in a process of its own."""

import json
import subprocess
import sys


def backedge(*args, status=0, stdin="", cwd=None):
    command = [sys.executable, "-P", "-m", "backedge", *map(str, args)]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, cwd=cwd)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def json_lines(*args, **options):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return [
        json.loads(line, parse_constant=refuse) for line in backedge(*args, "--json", **options).stdout.splitlines()
    ]


def refusal(*args, **options):
    """The message for bad input: on stderr alone, with status 2 and no traceback."""
    done = backedge(*args, status=2, **options)
    assert done.stdout == ""
    assert "Traceback" not in done.stderr
    return done.stderr
