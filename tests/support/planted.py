"""Marked secrets, and the search for them in all that Backedge writes or prints."""

import re

from support.cli import backedge


def marked(route):
    return f"PLANTED-{route}-0123456789"


def found(*places):
    """The routes of the marked secrets in texts, files and folders."""
    routes = set()
    for place in places:
        if isinstance(place, str):
            routes.update(re.findall(r"PLANTED-([a-z-]+)-0", place))
        else:
            for path in [place] if place.is_file() else filter(lambda each: each.is_file(), place.rglob("*")):
                routes |= found(path.read_bytes().decode(errors="replace"))
    return routes


def said(*arguments, **options):
    done = backedge(*arguments, fresh=True, **options)
    return done.stdout + done.stderr
