"""Says how to add an extra to this installation. Backedge is not on PyPI, so its bare name would not do."""

import json
import shlex
import sys
from importlib import metadata, util
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

_UNKNOWN_SOURCE = "/path/to/backedge"


def install_hint(extra: str) -> str:
    """Returns a shell command that uses the tool and the source that Backedge was installed with."""
    source, editable = _source()
    prefix = Path(sys.prefix)
    if (prefix / "uv-receipt.toml").is_file():
        command = ["uv", "tool", "install", "--force"]
    elif (prefix / "pipx_metadata.json").is_file():
        command = ["pipx", "install", "--force"]
    elif util.find_spec("pip"):
        command = [sys.executable, "-m", "pip", "install"]
    else:
        command = ["uv", "pip", "install", "--python", sys.executable]
    # A tool is installed anew, and would lose the extras that it has.
    extras = ",".join(sorted({extra, *(_installed_extras() if "--force" in command else ())}))
    wanted = f"backedge[{extras}] @ {source}" if "://" in source else f"{source}[{extras}]"
    return shlex.join([*command, *(["--editable"] if editable else []), wanted])


def _source() -> tuple[str, bool]:
    """Returns the path or URL that the installer recorded (PEP 610), and whether the install is editable."""
    recorded = metadata.distribution("backedge").read_text("direct_url.json")
    if recorded is None:
        return _UNKNOWN_SOURCE, False
    origin = json.loads(recorded)
    if vcs := origin.get("vcs_info"):
        return f"{vcs['vcs']}+{origin['url']}@{vcs.get('requested_revision', vcs['commit_id'])}", False
    url = urlsplit(origin["url"])
    editable = origin.get("dir_info", {}).get("editable", False)
    return url2pathname(url.path) if url.scheme == "file" else origin["url"], editable


def _installed_extras() -> set[str]:
    """Returns the extras whose packages are all installed."""
    from packaging.requirements import Requirement

    installed = {each.name.lower().replace("_", "-") for each in metadata.distributions()}
    needs = [Requirement(line) for line in metadata.requires("backedge") or ()]
    return {
        extra
        for extra in metadata.metadata("backedge").get_all("Provides-Extra") or ()
        if all(need.name in installed for need in needs if need.marker and need.marker.evaluate({"extra": extra}))
    }
