"""What an edit would do to a state, as the graph's own reducers work it out."""

from collections.abc import Mapping
from dataclasses import dataclass

from backedge.model.graph import ChannelInfo
from backedge.model.values import Value


@dataclass(frozen=True)
class Preview:
    """Each mapping holds the edited channels alone."""

    before: Mapping[str, Value]
    writes: Mapping[str, Value]
    after: Mapping[str, Value]
    channels: Mapping[str, ChannelInfo] | None
