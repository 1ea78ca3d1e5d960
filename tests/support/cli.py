"""Runs the real command: in this process, or with `fresh=True` in one of its own, where that is the point."""

import json
import subprocess
from contextlib import chdir

from click.testing import CliRunner

from backedge import cli
from support import warm


def backedge(*args, status=0, stdin="", cwd=None, fresh=False):
    arguments = list(map(str, args))
    if fresh:
        forked = warm.python_command(warm.__file__, "backedge", *arguments)
        command = warm.backedge_command(*arguments) if warm.IS_COLD else forked
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, cwd=cwd)
    else:
        with chdir(cwd or "."):
            result = CliRunner().invoke(cli.backedge, arguments, stdin, catch_exceptions=False, prog_name="backedge")
        done = subprocess.CompletedProcess(arguments, result.exit_code, result.stdout, result.stderr)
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
