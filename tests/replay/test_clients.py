"""Each HTTP client does under Backedge what it does bare, and does that again in a replay with no request."""

import asyncio
import http.client
import json
import re
import socket
import urllib.request
from unittest import mock
from uuid import uuid4

import aiohttp
import botocore.config
import botocore.session
import httpx
import pytest
import requests
import urllib3
from langchain_core.tools import tool

from backedge.base.paths import default_store
from backedge.model.notes import Call, ReplayRecord
from backedge.replays.earlier import as_kept_with
from support.awkward_server import SESSION, AwkwardServer
from support.replaying import asks, chain, divergence, record, same

PATIENCE = 0.6


@pytest.fixture
def site():
    with AwkwardServer() as server:
        yield server


def by_httpx(url, seen, wait):
    with httpx.Client(follow_redirects=True, timeout=wait) as client, client.stream("GET", url) as response:
        seen += [response.status_code, response.reason_phrase, response.headers.get("content-encoding")]
        seen.extend(response.iter_lines())


def by_requests(url, seen, wait):
    with requests.get(url, stream=True, timeout=wait) as response:
        seen += [response.status_code, response.reason, response.headers.get("content-encoding"), len(response.history)]
        seen.extend(response.iter_lines(2**16))


def by_urllib3(url, seen, wait):
    with urllib3.PoolManager(retries=urllib3.Retry(1, read=False, status_forcelist=[503]), timeout=wait) as pool:
        response = pool.request("GET", url)
        seen += [response.status, response.data, len(response.retries.history)]


def by_urllib(url, seen, wait):
    opener = urllib.request.build_opener(urllib.request.HTTPCookieProcessor)
    with opener.open(url, timeout=wait) as response:
        coding, body = response.headers["content-encoding"], response.read()
        seen += [response.status, response.url, coding, body[:1]]
        seen.append(httpx.Response(200, headers={"content-encoding": coding or ""}, content=body).text)


def by_aiohttp(url, seen, wait):
    async def fetch():
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(sock_read=wait)) as session:
            async with session.get(url) as response:
                seen.extend([response.status, response.reason, response.headers.get("content-encoding")])
                seen.append(await response.read())
            await session.close()

    asyncio.run(fetch())


CLIENTS = [by_httpx, by_requests, by_urllib3, by_urllib, by_aiohttp]
WAYS = "plain gzip deflate moved missing flaky chunks until_closed large short short_chunks hang_up stall silent"


def outcome(client, url):
    seen = []
    try:
        client(url, seen, PATIENCE if url.endswith(("stall", "silent")) else 60)
    except Exception as error:
        held = [*error.args[-1:], getattr(error, "reason", None)]
        seen += [type(error).__name__, str(error), getattr(error, "errno", None), *(type(each) for each in held)]
    return re.sub(r"  +|0x[0-9a-f]+", "", str(seen))


@pytest.mark.parametrize("client", CLIENTS)
def test_every_way_of_answering_is_repeated(client, site):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        urls = [*(f"{site.url}/{way}" for way in WAYS.split()), f"http://127.0.0.1:{closed.getsockname()[1]}/"]
        bare = [outcome(client, url) for url in urls]
        site.requests.clear()
        site.numbers = iter(range(1, 100))
        graph = chain(fetch=lambda _: [outcome(client, url) for url in urls])
        assert record(graph)["out"] == [bare]
    count = len(site.requests)
    assert (same(graph).reused >= len(urls), len(site.requests)) == (True, count)
    assert SESSION.encode() not in b"".join(each.read_bytes() for each in default_store().parent.glob("*.db*"))


def test_zstd_and_head_are_repeated(site):
    graph = chain(
        packed=lambda _: httpx.get(f"{site.url}/zstd").json(),
        head=lambda _: requests.head(f"{site.url}/plain").headers["content-length"],
    )
    record(graph)
    assert (same(graph).reused, len(site.requests)) == (2, 2)


def test_a_session_keeps_its_connection_while_it_is_recorded(site):
    def node(_):
        with requests.Session() as session:
            texts = [session.post(f"{site.url}/plain", files={"a": b"text"}, data={"b": "c"}).text for _ in range(3)]
            (pool,) = session.get_adapter(site.url).poolmanager.pools._container.values()
            return texts, pool.num_connections

    assert record(chain(node=node))["out"][0][1] == 1
    assert (same(chain(node=node)).reused, len(site.requests)) == (3, 3)


def test_aiohttp_is_answered_side_by_side_and_through_its_time_limit(site):
    async def post(session, number):
        async with session.post(f"{site.url}/plain", json={"number": number}) as response:
            return await response.json()

    async def fetch():
        async with aiohttp.ClientSession() as session:
            replies = await asyncio.gather(*(post(session, number) for number in range(5)))
            for way in ("silent", "stall"):
                with pytest.raises(TimeoutError):
                    await (await session.get(f"{site.url}/{way}", timeout=aiohttp.ClientTimeout(PATIENCE))).read()
            return [*replies, await post(session, 5)]

    graph = chain(fetch=lambda _: asyncio.run(fetch()))
    record(graph)
    assert (same(graph).reused, len(site.requests)) == (8, 8)


def test_botocore_is_answered_though_it_signs_each_request_anew(site, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    keys = {"aws_access_key_id": "made-up", "aws_secret_access_key": "made-up", "aws_session_token": SESSION}
    config = botocore.config.Config("us-east-1", s3={"addressing_style": "path"})
    create = botocore.session.Session().create_client
    s3, tables = (create(name, endpoint_url=site.url, config=config, **keys) for name in ("s3", "dynamodb"))

    def node(_):
        s3.put_object(Bucket="plain", Key="a", Body=b"text")
        return s3.get_object(Bucket="plain", Key="a")["Body"].read(), [*tables.list_tables()]

    record(chain(node=node))
    assert (same(chain(node=node)).reused, len(site.requests)) == (3, 3)


def test_a_proxys_tunnel_is_part_of_the_call(site):
    def node(_):
        with pytest.raises(requests.exceptions.ProxyError) as raised:
            requests.get("https://localhost:1/", proxies={"https": site.url})
        return str(raised.value)

    assert "Tunnel connection failed: 501" in record(chain(node=node))["out"][0]
    assert same(chain(node=node)).reused == 1


@pytest.mark.parametrize("client", [by_requests, by_aiohttp])
def test_reading_on_in_a_response_that_was_left_is_a_difference(client, site):
    async def left():
        async with aiohttp.ClientSession() as session, session.get(f"{site.url}/stall"):
            pass

    leave = {by_requests: lambda _: requests.get(f"{site.url}/stall", stream=True).close()}
    graph = chain(fetch=leave.get(client, lambda _: asyncio.run(left())))
    record(graph)
    assert same(graph).reused == 1
    found = divergence(chain(fetch=lambda _: client(f"{site.url}/stall", [], 60)))
    assert "before its answer was whole" in found.message


def test_a_tools_error_keeps_its_response(site):
    @tool
    def fetch() -> None:
        """Fetches."""
        requests.get(f"{site.url}/missing").raise_for_status()

    def node(_):
        with pytest.raises(requests.HTTPError) as raised:
            fetch.invoke({})
        return raised.value.response.status_code, raised.value.response.json(), raised.value.request.method

    record(chain(node=node))
    assert same(chain(node=node)).ran_again == ()


def test_a_tests_mock_is_left_to_answer(site):
    reply = mock.Mock(code=204, status=204)
    with (
        mock.patch.object(http.client.HTTPConnection, "request"),
        mock.patch.object(http.client.HTTPConnection, "getresponse", return_value=reply) as getresponse,
    ):
        graph = chain(fetch=lambda _: urllib.request.urlopen(site.url).status)
        record(graph)
        assert (same(graph).reused, getresponse.call_count, site.requests) == (0, 2, [])


def posts(site, headers=None, query=None, **body):
    return chain(post=lambda _: requests.post(f"{site.url}/plain", params=query, json=body, headers=headers).ok)


def own_headers():
    names = "User-Agent X-Stainless-Retry-Count X-Request-Id traceparent X-Amz-Date X-Hub-Signature Authorization"
    return dict.fromkeys([*names.split(), "Cookie", "X-Api-Key", "Idempotency-Key", "amz-sdk-request"], uuid4().hex)


def test_headers_count_unless_they_are_credentials_or_the_clients_own(site):
    record(posts(site, own_headers() | {"X-Tenant": "acme"}))
    same(posts(site, own_headers() | {"x-tenant": "acme"}))
    assert '["x-tenant"]\n  - acme\n  + globex' in divergence(posts(site, {"X-Tenant": "globex"})).message
    assert divergence(posts(site)).kind == "call"


@pytest.mark.parametrize("setting", ["default_headers", "extra_headers"])
def test_a_models_headers_count_likewise(setting, server):
    def graph(beta):
        headers = {setting: own_headers() | {"x-beta": beta}}
        return chain(ask=asks("Hi", **(headers if setting == "default_headers" else {"model_kwargs": headers})))

    record(graph("a"))
    same(graph("a"))
    assert "  - a\n  + b" in divergence(graph("b")).message


@pytest.mark.parametrize("field", ["is_secret", "has_password", "authorization", "assertion", "signature", "cookie"])
def test_an_ordinary_word_under_a_credentials_name_counts(field, site):
    old, new = ("yes", "no") if field == "has_password" else ("approved_by_the_manager", "refused_by_the_manager")
    record(posts(site, query={field: old}, **{field: old}))
    assert divergence(posts(site, query={field: new}, **{field: old})).kind == "call"
    assert divergence(posts(site, query={field: old}, **{field: new})).kind == "call"


def test_a_response_that_grants_a_token_is_otherwise_as_it_came(site):
    def node(_):
        text = requests.get(f"{site.url}/grant").text
        return text.replace(json.loads(text)["access_token"], "")

    assert record(chain(node=node))["out"] == ['{"access_token":"","is_secret":"yes"}']
    same(chain(node=node))


def test_a_call_is_held_against_what_the_last_release_kept():
    def call(word, headers, space="%20"):
        body = {"items": [{"is_secret": word}], "form": [["is_secret", word]], "other": "kept"}
        arguments = {"url": f"http://localhost/?is_secret={word}&q=a{space}b", "body": body}
        return Call("t", "n", "http", "POST", 0, 0, replay=ReplayRecord(arguments=arguments, headers=headers))

    old, new = call("<masked: is_secret>", None, " "), call("yes", {"x-tenant": "acme"})
    assert (as_kept_with(old, new), as_kept_with(call("no", {}), new)) == (old, new)
