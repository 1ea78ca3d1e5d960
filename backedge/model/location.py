"""Where a graph's code is. Backedge works it out, so that the host reads no project file."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Location:
    module: str
    """A module's dotted name, or a file's absolute path."""
    name: str | None
    """An attribute of it, which may be dotted. None stands for its only graph."""
    paths: tuple[str, ...] = ()
    """The folders to put on `sys.path`."""
    folder: str | None = None
    """The folder to work in."""
    env: dict[str, str] = field(default_factory=dict, repr=False)
    """The project's variables, which may hold secrets."""
    notices: tuple[str, ...] = ()
    graph_id: str | None = None
    """The graph's name in a `langgraph.json`, if it was found through one."""
    siblings: tuple[str, ...] = ()
    """The targets of all the graphs in that file, where there are several."""
    bundled: bool = False
    """Whether it is one of Backedge's own graphs, whose factory takes the settings."""
    store_embedder: str = ""
    """What the store's index in a `langgraph.json` embeds with: `provider:model`, or `/file.py:name`."""
    store_fields: tuple[str, ...] = ()
    """The fields of an item that it embeds. With none, it embeds the whole item."""

    @property
    def is_file(self) -> bool:
        return self.module.startswith("/")
