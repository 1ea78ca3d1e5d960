"""A tool's digest changes with its code and its values, and with nothing else."""

import pytest
from langchain_core.prompts import ChatPromptTemplate

from backedge.probe import ids
from backedge.probe.digests.reading import Fingerprint
from support.replaying import chat


@pytest.fixture(autouse=True)
def _as_in_a_recorded_program(server):
    ids.track()


def fingerprint(tool):
    found = Fingerprint(tool)
    return found.digest, found.of_files and found.of_files()


def run(tool):
    with Fingerprint(tool).watching(lambda _: None):
        tool()


SOURCE = '''
    import functools
    from .helpers import clean
    from . import settings
    COUNT, TABLE = 0, {"a": 1}
    TABLE["b"] = 2
    TABLE.update(c=3)
    UNUSED = 1
    HANDLERS = {}

    @lambda function: HANDLERS.setdefault("one", function)
    def handler():
        return "handled"

    def logged(function):
        @functools.wraps(function)
        def wrapper():
            return function()
        return wrapper

    class Client:
        def get(self):
            return "got"

    @logged
    def work():
        """Works."""
        global COUNT
        from .late import LATE
        COUNT += 1  # A comment.
        return clean(TABLE), settings.LIMIT, Client().get(), LATE, HANDLERS["one"]()
'''
MODULES = {
    "helpers": "def clean(value):\n    return inner(value)\ndef inner(value):\n    return 1\ndef other():\n    return 1"
}
MODULES |= {"settings": "LIMIT = 1\nOTHER = 1", "late": "LATE = 1"}


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("COUNT += 1", "COUNT += 2", True),
        ('TABLE["b"] = 2', 'TABLE["b"] = 3', True),
        ("c=3", "c=4", True),
        ('"handled"', '"dropped"', True),
        ('"got"', '"other"', True),
        ("return function()", "return function(), 1", True),
        ("def inner(value):\n    return 1", "def inner(value):\n    return 2", True),
        ("LIMIT = 1", "LIMIT = 2", True),
        ("LATE = 1", "LATE = 2", True),
        ("# A comment.", "# Another.\n\n", False),
        ('"""Works."""', '"""Works well."""', False),
        ("UNUSED = 1", "UNUSED = 2", False),
        ("OTHER = 1", "OTHER = 2", False),
        ("def other():\n    return 1", "def other():\n    return 2", False),
    ],
)
def test_a_tool_is_all_that_its_code_names(load, old, new, counts):
    before = load(SOURCE, **MODULES)
    digest = fingerprint(before.work)
    run(before.work)
    assert fingerprint(before.work) == digest
    after = load(SOURCE.replace(old, new), **{name: text.replace(old, new) for name, text in MODULES.items()})
    assert (fingerprint(after.work) != digest) == counts


HOLDING = """
    import collections, dataclasses, enum, functools, operator, pathlib, re, string, types
    import httpx, numpy
    from langchain_core.embeddings import DeterministicFakeEmbedding
    from langchain_core.vectorstores import InMemoryVectorStore
    from langchain_core.tools import BaseTool

    class Repo:
        def find(self):
            return "OLD"

    def helper():
        return "OLD"

    @dataclasses.dataclass(slots=True)
    class Service:
        parts: dict
        last: str = ""

        def look_up(self):
            self.last = f"asked at {id(self)}"

    class Holder(BaseTool):
        name: str = "holder"
        description: str = "Holds."
        repo: object = None
        system_prompt: str = ""

        def _run(self): ...

    class Lazy:
        @functools.cached_property
        def word(self):
            return "OLD"

        def get(self):
            return self.word

    def closing_over(steps):
        return lambda: steps

    def start():
        global db, limit
        db, limit = (made := Repo()), "OLD"

    for word in ["OLD"]:
        TABLE = {"word": word}

    db = limit = None
"""


@pytest.mark.parametrize(
    "tool",
    [
        "Service({'repos': [Repo()]}).look_up",
        "Holder(repo=Repo())",
        "Holder(system_prompt='Be OLD.')",
        "closing_over([helper])",
        "functools.partial(print, helper)",
        "lambda: db.find()",
        "lambda: limit",
        "lambda: TABLE",
        "closing_over('OLD')",
        "lambda word='OLD': word",
        "closing_over({'OLD', 1})",
        "closing_over(pathlib.Path('OLD.csv'))",
        "closing_over(re.compile('OLD'))",
        "closing_over(enum.Enum('Mode', {'on': 'OLD'}).on)",
        "closing_over(types.SimpleNamespace(word='OLD'))",
        "closing_over(numpy.array(['OLD'] * 5_000))",
        "closing_over(httpx.Client(base_url='http://localhost/OLD/'))",
        "closing_over(functools.lru_cache(helper))",
        "closing_over(string.Template('OLD $x'))",
        "closing_over(types.MappingProxyType({'word': 'OLD'}))",
        "closing_over(collections.ChainMap({'word': 'OLD'}))",
        "closing_over(collections.defaultdict(helper))",
        "closing_over({'word': 'OLD'}.get)",
        "closing_over(operator.itemgetter('OLD'))",
        "closing_over(bytearray(b'OLD'))",
        "closing_over(InMemoryVectorStore.from_texts(['OLD'], DeterministicFakeEmbedding(size=2)).as_retriever())",
        "functools.singledispatch(helper)",
        "Lazy().get",
    ],
)
def test_a_tool_is_also_all_that_it_holds(load, tool):
    source = f"{HOLDING}\n    work = {tool}\n    start()"
    first, again, other = (fingerprint(load(each).work) for each in (source, source, source.replace("OLD", "NEW")))
    assert first == again != other


def test_what_a_tool_changes_by_itself_counts_as_it_was_before(load):
    service = load(HOLDING).Service({"seen": []})
    digest = fingerprint(service.look_up)
    run(service.look_up)
    assert service.last
    assert fingerprint(service.look_up) == digest


def test_a_chain_that_is_a_tool_has_its_prompt_as_its_code():
    def as_tool(prompt):
        return (ChatPromptTemplate.from_template(prompt) | chat()).as_tool(name="chain", description="A chain.")

    with pytest.warns(Warning, match="beta"):
        first, again, other = (fingerprint(as_tool(each)) for each in ("Sum {x} up", "Sum {x} up", "Cut {x} down"))
    assert first == again != other


@pytest.mark.parametrize(
    "held",
    [
        "threading.Lock()",
        "sqlite3.connect(':memory:')",
        "logging.getLogger('tools')",
        "httpx.Client(headers={'Authorization': 'Bearer ' + os.environ['OPENAI_API_KEY']})",
        "requests.Session()",
        "openai.OpenAI()",
        "ChatOpenAI(model='gpt-test')",
        "OpenAIEmbeddings()",
        "ThreadPoolExecutor()",
        "os.environ['OPENAI_API_KEY']",
        "[time.time(), datetime.datetime.now(), time.monotonic(), time.perf_counter()]",
        "datetime.datetime.now().isoformat()",
        "{str(uuid.uuid4()): uuid.uuid4()}",
        "tempfile.mkdtemp(dir=os.path.dirname(os.path.dirname(__file__)))",
    ],
)
def test_what_differs_in_every_process_does_not_count(load, monkeypatch, held):
    source = f"""
        import datetime, logging, os, sqlite3, tempfile, threading, time, uuid
        from concurrent.futures import ThreadPoolExecutor
        import httpx, openai, requests
        from langchain_openai import ChatOpenAI, OpenAIEmbeddings

        HELD = {held}
        work = lambda: HELD
    """
    first = fingerprint(load(source).work)
    monkeypatch.setenv("OPENAI_API_KEY", "another-key-in-another-place")
    assert fingerprint(load(source).work) == first
