"""Says which headers are part of what a request asks. The others carry a credential, or are the client's own."""

import re
from functools import lru_cache

from backedge.model.credentials import is_credential

_CLIENTS_OWN = {
    "the connection": r"host|connection|keep-alive|te|expect|accept-encoding|transfer-encoding|proxy-connection",
    "the body's size and sums": r"content-(length|md5|digest)|digest|x-amz-(.*checksum.*|content-sha256|trailer)"
    r"|x-amz-decoded-content-length|x-goog-hash",
    "the client and its version": r".*user-agent.*|x-stainless-.*|x-goog-api-client|x-fern-.*|(.*-)?sdk(-.*)?"
    r"|(.*-)?client-(version|name|info|telemetry)",
    "tries and time limits": r"(.*-)?(retry|retries|attempt|timeout)(-.*)?",
    "ids of one request": r".*(request|correlation|invocation)-?id|.*idempotency-(key|token)|mcp-session-id",
    "trace context": r"traceparent|tracestate|baggage|b3|x-b3-.*|x-datadog-.*|newrelic|x-cloud-trace-context"
    r"|(.*-)?(trace|span)(-?id)?",
    "signing": r"date|x-(amz|ms|goog)-date|(.*-)?(signature|sign|hmac|timestamp|nonce)(-.*)?",
    "the account that a key bills": r"openai-(organization|project)|x-goog-user-project",
}
_OWN = re.compile("|".join(_CLIENTS_OWN.values()))


@lru_cache(maxsize=1024)
def is_clients_own(name: str) -> bool:
    """Says whether a header may change from one try, release or machine to the next."""
    return bool(_OWN.fullmatch(name.lower()))


def is_credential_header(name: str) -> bool:
    return not is_clients_own(name) and is_credential(name, "headers")


def header_counts(name: str) -> bool:
    return not (is_clients_own(name) or is_credential(name, "headers"))
