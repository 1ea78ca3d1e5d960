"""A tab whose cursor can be sent to a part of the state."""

from backedge.model import Path
from backedge.tui.tabs.base import Tab


class RevealingTab(Tab):
    def reveal(self, path: Path) -> None:
        """Unfolds the rows that lead to `path`, and puts the cursor as near to it as they go."""
        while (index := self._nearest(path)) is not None:
            self.move_to(index)
            holder = self._placed[index]
            if holder.row.path == path or holder.row.children is None:
                return
            if holder.is_open:
                # The part is on a later page, if it is anywhere.
                rest = enumerate(self._placed[index + 1 :], index + 1)
                more = next((at for at, each in rest if each.row.gives_way and each.depth == holder.depth + 1), None)
                if more is None or self._placed[more].address[: len(holder.address)] != holder.address:
                    return
                self.move_to(more)
            self.action_fold()

    def _nearest(self, path: Path) -> int | None:
        depths = {
            index: len(each.row.path)
            for index, each in enumerate(self._placed)
            if each.row.path and each.row.path == path[: len(each.row.path)]
        }
        return max(depths, key=depths.__getitem__, default=None)
