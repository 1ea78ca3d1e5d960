"""Says how to add an extra to this installation. Backedge is not on PyPI, so its bare name would not do."""

import json
import shlex
from importlib import metadata
from typing import Any


def install_hint(extra: str) -> str:
    """Returns advice that names the source which the installer recorded (PEP 610)."""
    recorded = metadata.distribution("backedge").read_text("direct_url.json")
    origin: dict[str, Any] = json.loads(recorded) if recorded else {"url": "file:///path/to/backedge"}
    source = origin["url"]
    if vcs := origin.get("vcs_info"):
        source = f"{vcs['vcs']}+{source}@{vcs.get('requested_revision', vcs['commit_id'])}"
    wanted = shlex.quote(f"backedge[{extra}] @ {source}")
    return f"install {wanted} as you installed Backedge, and name any other extras that you use."
