"""Folders as people keep them."""

import io
import os
import unicodedata
import zipfile

import docx
import pypdf
import pytest
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from backedge.agent.graph import create_graph
from backedge.agent.showcase import SHOWCASE
from backedge.corpus import library, loading, progress
from backedge.corpus.cache import Cache
from backedge.corpus.evidence import citation
from backedge.corpus.library import open_library
from backedge.errors import BackedgeError

PICTURE = None


@pytest.fixture
def folder(tmp_path):
    def write(files):
        for name, content in files.items():
            path = tmp_path / "docs" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "docs"

    return write


def read(folder):
    return [(chunk.headings, chunk.text) for chunk in open_library(folder).index.chunks]


def saved(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def pdf(*pages, password=None, bookmarks=()):
    writer = pypdf.PdfWriter()
    font = DictionaryObject(
        {NameObject("/Subtype"): NameObject("/Type1"), NameObject("/BaseFont"): NameObject("/Courier")}
    )
    for text in pages:
        page, content = writer.add_blank_page(600, 200), DecodedStreamObject()
        page[NameObject("/Resources")][NameObject("/Font")] = DictionaryObject({NameObject("/F"): font})
        picture = b"BI /W 1 /H 1 /CS /G /BPC 8 ID \x00 EI\n"
        # As TeX does, it leaves gaps between words and prints no spaces.
        lines = ["[(" + line.replace(" ", ") -600 (") + ")] TJ T*" for line in (text or "").splitlines()]
        content.set_data(picture if text is PICTURE else f"BT /F 12 Tf 14 TL 9 180 Td {' '.join(lines)} ET".encode())
        page.replace_contents(content)
    for title, page in bookmarks:
        writer.add_outline_item(title=title, page_number=page)
    if password:
        writer.encrypt(password)
    return saved(writer.write)


def word_document():
    document = docx.Document()
    document.add_heading("Tea", 1)
    document.add_heading("Brewing", 2)
    document.add_paragraph("Boil.")
    document.add_table(1, 1).cell(0, 0).text = "Wait."
    document.add_heading("Serving", 2)
    document.add_paragraph("Pour.")
    return saved(document.save)


FORMATS = {
    "a.MD": "---\ntitle: x\n---\nTea\n===\n\n## Brewing ##\n\nBoil.\n\nWait.\n\n## Serving\n\nPour.",
    "a.rst": "===\nTea\n===\n\nBrewing\n-------\n\nBoil.\n\nWait.\n\nServing\n-------\n\nPour.",
    "a.HTML": "<nav>Home</nav><h1>Tea</h1><script>x()</script><h2>Brewing</h2><p>B<b>oil</b>.<p>Wait.<!-- no -->"
    "<h2>Serving</h2>Pour&period;",
    "a.docx": word_document(),
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_is_read_by_heading(folder, name):
    assert read(folder({name: FORMATS[name]})) == [
        (("Tea", "Brewing"), "Boil.\n\nWait."),
        (("Tea", "Serving"), "Pour."),
    ]


def test_a_word_document_is_read_as_it_looks_with_its_changes_accepted(folder):
    document = docx.Document()
    document.add_paragraph("Leave 1", document.styles.add_style("toc 1", WD_STYLE_TYPE.PARAGRAPH))
    table = document.add_table(2, 2)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "Days"
    table.cell(1, 0).text, table.cell(1, 1).text = "Staff", "25"
    table_end = document.element.body[-2]
    table_end.addnext(
        parse_xml(
            f"<w:sdt {nsdecls('w')}><w:sdtContent><w:p><w:r><w:t>Ask</w:t></w:r>"
            "<w:del><w:r><w:delText> Bob</w:delText></w:r></w:del><w:ins><w:r><w:t> Ann</w:t></w:r></w:ins>"
            '<w:r><w:footnoteReference w:id="2"/></w:r></w:p></w:sdtContent></w:sdt>'
        )
    )
    notes = f'<w:footnotes {nsdecls("w")}><w:footnote w:id="2"><w:p><w:r><w:t>in writing</w:t></w:r></w:p></w:footnote>'
    with zipfile.ZipFile(packed := io.BytesIO(saved(document.save)), "a") as archive:
        archive.writestr("word/footnotes.xml", f"{notes}</w:footnotes>")
    assert read(folder({"a.docx": packed.getvalue()})) == [((), "Days\nStaff\t25\n\nAsk Ann (in writing)")]


def test_code_keeps_its_shape_and_holds_no_headings(folder):
    code = "```python\n# Not a heading\nif x:\n    y()\n```"
    assert read(folder({"a.md": f"# Code\n\n{code}"})) == [(("Code",), code)]


def test_a_pdf_is_cited_by_page_and_its_scanned_pages_are_named(folder):
    opened = open_library(folder({"a/b.PDF": pdf("Coffee", PICTURE, "", "Green tea")}))
    assert [citation(passage) for passage in opened.index.search("tea", 3)] == ["a/b.PDF › page 4"]
    assert opened.skipped == ("a/b.PDF: 1 scanned page with no text (2); the rest is searched",)


def test_a_pdfs_bookmarks_are_headings_and_its_contents_and_running_heads_are_left_out(folder):
    titles = ["Tea", "Coffee", "Cocoa", "Milk", "Juice"]
    contents = "\n".join(f"{number} {title} . . . . . {number + 1}" for number, title in enumerate(titles, 1))
    pages = [f"Drinks, page {at}\n{at} {title}\nServe {title} fresh." for at, title in enumerate(titles, 1)]
    book = pdf(contents, *pages, bookmarks=[(title, at) for at, title in enumerate(titles, 1)])
    assert read(folder({"a.pdf": book})) == [((title,), f"Serve {title} fresh.") for title in titles]


def test_a_pdf_keeps_a_price_list_and_lines_that_only_look_alike(folder):
    pages = [f"Tea . . . . . {price}\nTotal {price}" for price in (3, 9, 4, 20, 7)]
    assert [text for _, text in read(folder({"a.pdf": pdf(*pages)}))] == pages


@pytest.mark.parametrize(
    "garbled", ["Thewordsofthispagehavealllosttheirspaces.", "e a c h l e t t e r i s s e t a p a r t"]
)
def test_text_that_does_not_read_as_words_is_named_and_not_quoted(folder, garbled):
    opened = open_library(folder({"a.pdf": pdf("Green tea", garbled), "b.pdf": pdf(garbled)}))
    assert [chunk.text for chunk in opened.index.chunks] == ["Green tea"]
    assert opened.skipped == (
        "a.pdf: 1 page of garbled text (2); the rest is searched",
        "b.pdf: its text does not read as words; export it again, or run OCR on it",
    )


@pytest.mark.parametrize(
    "around",
    [
        '<div class="sphinxsidebar" role="navigation"><h3>Contents</h3><ul><li><a href="#a">Tea</a></ul></div>',
        '<div class="navfooter"><table><tr><td><a href="a.html">Prev</a><td>Drinks</table></div>',
        '<ul class="menu"><li><a href="/">Home</a><li><a href="/tea">Tea</a></ul>',
        '<div id="sidebar"><p>Popular posts</p></div><footer><p>All rights reserved.</p></footer>',
    ],
)
def test_only_a_pages_main_text_is_read(folder, around):
    main = '<h1>Tea</h1><ul><li>Boil &lt;1 l.<li>Wait.</ul><section id="search"><h2>Search</h2><p>Look.</section>'
    assert read(folder({"a.html": f"<body>{main}{around}"})) == [
        (("Tea",), "Boil <1 l.\nWait."),
        (("Tea", "Search"), "Look."),
    ]


def test_anchors_and_links_do_not_make_a_manual_look_like_a_menu(folder):
    mail = ', <code class="email">a@b</code>.'
    table = '<table><tr><th>Name</th></tr><tr><td><a href="a">Assam</a></td></tr></table>'
    page = (
        f'<div><h1><a id="tea"/>Tea</h1><div><p><a href="b">Boil the water</a>{mail}</p></div><div>{table}</div></div>'
    )
    assert read(folder({"a.html": page})) == [(("Tea",), "Boil the water, a@b.\n\nName\nAssam")]


def test_listings_notes_and_folded_answers_are_part_of_the_main_text(folder):
    main = "<figure><pre>boil()</pre></figure><aside><p>Hot.</p></aside><details><summary>Milk?</summary>No.</details>"
    ((_, text),) = read(folder({"a.html": f"<main>{main}</main><aside><p>Subscribe.</p></aside>"}))
    assert text.split() == ["boil()", "Hot.", "Milk?", "No."]


@pytest.mark.parametrize("encoding", ["iso-8859-2", "utf-8"])
def test_a_page_is_read_as_it_declares_unless_it_was_since_saved_as_utf_8(folder, encoding):
    page = '<meta charset="iso-8859-2"><p>Żółta łódź płynie śmiało.'
    assert read(folder({"a.html": page.encode(encoding)})) == [((), "Żółta łódź płynie śmiało.")]


def test_a_document_that_only_quotes_a_declaration_is_not_read_by_it(folder):
    text = 'Café: add `<meta charset="koi8-r">` to the crème page.'
    assert read(folder({"a.md": text.encode("cp1252")})) == [((), text)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(folder, encoding, newline):
    data = "# Café\n\nIt’s 5 €.\n\nCrème".replace("\n", newline).encode(encoding)
    assert read(folder({"a.md": data})) == [(("Café",), "It’s 5 €.\n\nCrème")]


def test_pasted_spaces_make_no_difference(folder):
    assert read(folder({"a.md": "#\xa0Tea \n\nBoil\xa0it. \t\n \nWait."})) == [(("Tea",), "Boil it.\n\nWait.")]


def test_a_saved_terminal_log_loses_its_colours(folder):
    assert read(folder({"a.txt": "\x1b[1;32mpassed\x1b[0m"})) == [((), "passed")]


SCRIPTS = {
    "fr.md": unicodedata.normalize("NFD", "La crème brûlée est servie froide."),
    "zh.md": "# 休假\n\n员工每年有二十天带薪年假。请向经理提交申请。".encode("gb18030"),
    "ja.md": "# パスワード\n\nパスワードを忘れた場合は、設定画面から変更できます。水も飲む。".encode("cp932"),
    "ru.md": "Отпуск составляет двадцать дней.",
    "hi.md": "छुट्टी बीस दिन की है।",
    "ko.md": "주차장은 지하에 있습니다.",
}


@pytest.mark.parametrize(
    ("question", "source"),
    [
        ("creme brulee", "fr.md"),
        ("员工年假有多少天？", "zh.md"),
        ("如何申请年假？", "zh.md"),
        ("パスワードの変更方法は？", "ja.md"),
        ("水", "ja.md"),
        ("ОТПУСК", "ru.md"),
        ("छुट्टी", "hi.md"),
        ("주차장", "ko.md"),
        ("法国的首都是哪里？", None),
    ],
)
def test_other_scripts(folder, question, source):
    state = create_graph({"docs": str(folder(SCRIPTS)), "review": False}).invoke({"question": question})
    assert state["sources"][:1] == ([source] if source else [])


def test_hidden_and_dependency_folders_are_left_out(folder):
    names = [
        ".git/a.md",
        ".a.md",
        "~$a.docx",
        "node_modules/a.md",
        "env/pyvenv.cfg",
        "env/a.md",
        "a.png",
        "vendor/a.md",
    ]
    docs = folder(dict.fromkeys(names, "tea"))
    (docs / "vendor/loop").symlink_to(docs)
    opened = open_library(docs)
    assert ([chunk.source for chunk in opened.index.chunks], opened.skipped) == (["vendor/a.md"], ())


def test_what_cannot_be_read_is_named_on_every_start_and_beside_the_answer(folder, capsys, monkeypatch):
    monkeypatch.setattr(loading, "LARGEST_FILE", 5000)
    bad = {
        "big.txt": ("tea " * 2000, "larger than"),
        "binary.txt": (b"\x89PNG\0\0", "not text"),
        "broken.docx": ("tea", "damaged"),
        "broken.pdf": ("tea", "damaged"),
        "empty.md": ("", "no text"),
        "locked.pdf": (pdf("tea", password="x"), "password"),
        "old.doc": ("tea", "not read"),
        "scan.pdf": (pdf(PICTURE), "scanned"),
    }
    docs = folder({"good.md": "tea"} | {name: content for name, (content, _) in bad.items()})
    os.mkfifo(docs / "tap.txt")
    (docs / "void.md").symlink_to("nowhere")
    causes = {name: cause for name, (_, cause) in bad.items()} | {"tap.txt": "regular", "void.md": "no such file"}
    for _ in range(2):
        state = create_graph({"docs": str(docs), "review": False}).invoke({"question": "tea"})
        for line, (name, cause) in zip(capsys.readouterr().err.splitlines(), causes.items(), strict=True):
            assert line.startswith(f"backedge: skipped {name}: ")
            assert cause in line
    assert SHOWCASE.outcome(state).label == "answered · 10 files skipped"


def test_an_empty_folder_is_a_clear_error(tmp_path):
    with pytest.raises(BackedgeError, match="holds no text"):
        open_library(tmp_path)


def test_only_changed_files_are_read_again(folder, monkeypatch):
    docs = folder({"a.md": "apple", "b.md": "berry", "c.md": "cherry"})
    open_library(docs)
    reads = []
    monkeypatch.setattr(library, "read_document", lambda *args: reads.append(args[1]) or loading.read_document(*args))
    assert open_library(docs).index.search("berry", 1)[0]["source"] == "b.md"
    (docs / "a.md").unlink()
    assert open_library(docs).index.search("berry", 1)[0]["source"] == "b.md"
    index = open_library(folder({"b.md": "banana", "d.md": "date"})).index
    assert reads == ["b.md", "d.md"]
    assert [each["text"] for each in index.search("apple berry banana cherry date", 9)] == ["banana", "cherry", "date"]


def test_the_cache_is_private_and_a_damaged_one_is_rebuilt(folder):
    docs = folder({"a.md": "apple"})
    open_library(docs)
    path = Cache(docs, "terms").path
    assert path.stat().st_mode & 0o077 == 0
    path.write_bytes(path.read_bytes().replace(b"apple", b"ample"))
    assert read(docs) == [((), "apple")]


def test_a_cache_that_cannot_be_written_only_warns(folder, home, capsys):
    home.write_text("in the way")
    assert read(folder({"a.md": "apple"})) == [((), "apple")]
    assert "cannot be kept" in capsys.readouterr().err


def test_slow_reading_shows_progress(folder, monkeypatch, capsys):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    open_library(folder({"a.md": "apple", "b.md": "berry"}))
    assert capsys.readouterr().err.splitlines() == ["Reading file 1 of 2", "Reading file 2 of 2"]
