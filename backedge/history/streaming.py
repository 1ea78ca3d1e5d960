"""Words how a run was streamed, and whether a model's reply reached the run's caller."""

from backedge.model.notes import Delivery, Streaming

WHY_NOT_STREAMED: dict[Delivery, str] = {
    "nostream": 'it is tagged "nostream"',
    "subgraph": "it is in a subgraph, and the run lacks subgraphs=True",
    "filtered": "a filter of astream_events left it out",
    "detached": "it was called without the node's config, or is no chat model",
}


def spelled_call(streaming: Streaming) -> str:
    """Returns the program's call of its graph, such as `stream(stream_mode="messages")`."""
    modes = ", ".join(f'"{mode}"' for mode in streaming.modes)
    has_modes = streaming.method.endswith("stream") or ("invoke" in streaming.method and modes != '"values"')
    arguments = [f"stream_mode={modes if len(streaming.modes) == 1 else f'[{modes}]'}"] * has_modes
    return f"{streaming.method}({', '.join(arguments + ['subgraphs=True'] * streaming.subgraphs)})"


def delivery_text(delivery: Delivery) -> str:
    if delivery == "streamed":
        return 'Its reply was streamed to the run\'s caller. The tag "nostream" keeps a reply out of the messages mode.'
    return f"Its reply was not streamed to the run's caller: {WHY_NOT_STREAMED[delivery]}."
