"""The language server, through a real client on standard input and output."""

import asyncio
import sys

import pytest
import pytest_lsp
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pytest_lsp import ClientServerConfig, LanguageClient

pytestmark = pytest.mark.asyncio(loop_scope="module")
BIRDS = 'dataset birds { path = "birds.csv" }\n'
TREE = BIRDS + 'tree t { data = birds, target = "kind" }\n'


@pytest_lsp.fixture(
    config=ClientServerConfig(server_command=[sys.executable, "-m", "mlflowlang", "lsp"]),
    scope="module",
    loop_scope="module",
)
async def client(lsp_client: LanguageClient):
    await lsp_client.initialize_session(types.InitializeParams(types.ClientCapabilities()))
    yield
    await lsp_client.shutdown_session()


class File:
    def __init__(self, client, path):
        self.client, self.uri = client, path.as_uri()
        self.id = types.TextDocumentIdentifier(self.uri)
        item = types.TextDocumentItem(self.uri, "mlw", 0, "")
        client.text_document_did_open(types.DidOpenTextDocumentParams(item))

    async def type(self, text):
        """Gives the diagnostics. A `|` marks the cursor."""
        lines = text.partition("|")[0].split("\n")
        self.at = types.Position(len(lines) - 1, len(lines[-1].encode("utf-16-le")) // 2)
        change = types.TextDocumentContentChangeWholeDocument(text.replace("|", ""))
        version = types.VersionedTextDocumentIdentifier(version=1, uri=self.uri)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(version, [change]))
        self.outline = await self.ask("document_symbol", types.DocumentSymbolParams(self.id))
        return list(self.client.diagnostics[self.uri])

    async def ask(self, method, params):
        request = getattr(self.client, f"text_document_{method}_async")
        return await asyncio.wait_for(request(params), 60)

    async def offers(self):
        items = await self.ask("completion", types.CompletionParams(self.id, self.at))
        return {item.label for item in items}

    async def hover(self):
        found = await self.ask("hover", types.HoverParams(self.id, self.at))
        return found and found.contents.value


@pytest.fixture
def file(client, folder):
    (folder / "birds.csv").write_text("kind,mass,wing span\nowl,3,1\ntit,1,2\nowl,4,3\n")
    return File(client, folder / "flow.mlw")


def ends(found):
    return found.start.line, found.start.character, found.end.character


async def test_every_error_has_its_utf16_place_and_its_fix(file):
    found = await file.type('let a = (\r\nlet λόγος = 1\r\nlet b = ["🙂", λόγο]\r\n')
    assert [d.code for d in found] == ["syntax", "unknown-name"]
    assert ends(found[1].range) == (2, 15, 19)
    params = types.CodeActionParams(file.id, found[1].range, types.CodeActionContext([]))
    (action,) = await file.ask("code_action", params)
    assert list(action.edit.changes[file.uri]) == [types.TextEdit(found[1].range, "λόγος")]
    assert [symbol.name for symbol in file.outline] == ["a", "λόγος", "b"]


async def test_data_is_seen_to_come_and_change(file, folder):
    text = 'dataset d { path = "d*.csv" }\nlet x = d.b\nlet n = [0][len(d) - 1]'
    assert "d*.csv" in (await file.type(text))[0].message
    (folder / "d1.csv").write_text("a,c\n1,2\n")
    assert 'no column "b"' in (await file.type(text))[0].message
    (folder / "d1.csv").write_text("a,b\n1,2\n")
    assert await file.type(text) == []
    (folder / "d2.csv").write_text("a,b\n1,2\n")
    assert [d.range.start.line for d in await file.type(text)] == [2]


async def test_a_database_is_never_asked(file, folder):
    # Asking would be an error, since no variable holds its URL.
    assert await file.type('dataset d { database = "nowhere", table = "t" }\nlet x = d.b') == []
    assert [path.name for path in folder.iterdir()] == ["birds.csv"]


@pytest.mark.parametrize(
    ("text", "wanted", "unwanted"),
    [
        ("tr|", "tree", "sum"),
        ("tree u { data = birds, max_|", "max_depth", "sum"),
        ("tree u {\n  data = |", "birds", "max_depth"),
        ('tree u { data = birds, target = "|', "wing span", "owl"),
        ('tree u { data = birds, ignore = ["kind", "|"] }', "mass", "owl"),
        ("ga g { select = |", "roulette", "sum"),
        ("let x = t(|)", "max_depth", "kind"),
        ("let x = birds.|", "mass", "wing span"),
        ("evaluate cv { learner = t }\nexpect cv.|", "accuracy", "mass"),
        ("dataset d { from = birds, where = row.|", "mass", "sum"),
        ('dataset d { from = birds, where = row.kind == "|', "owl", "mass"),
        ('let x = birds["kind"] in ["owl", "|', "tit", "mass"),
        ('dataset d { odd_rows = "|', "skip", "mass"),
    ],
)
async def test_completion(file, text, wanted, unwanted):
    await file.type(TREE + text)
    offers = await file.offers()
    assert wanted in offers
    assert unwanted not in offers


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("tr|ee u { }", "max_depth"),
        ("let x = birds.ki|nd", "kind (text): owl, tit"),
        ('tree u { data = birds, target = "wi|ng span" }', "1, 2, 3"),
        ("let x = su|m([1])", "sum("),
        ("let x = bir|ds", "3 rows of 3 columns"),
    ],
)
async def test_hover(file, text, wanted):
    await file.type(BIRDS + text)
    assert wanted in await file.hover()


async def test_definition_and_rename_cross_imports_and_respect_scopes(file, folder):
    other = folder / "other.mlw"
    other.write_text("param n = 1\nlet f(n) = n\nlet a = [n for n in [(n)]]\n")
    await file.type('import "other.mlw" as o with { n = 2 }\nlet n = o.|n')
    found = await file.ask("definition", types.DefinitionParams(file.id, file.at))
    assert (found.uri, ends(found.range)) == (other.as_uri(), (0, 6, 7))
    edit = await file.ask("rename", types.RenameParams(file.id, file.at, "size"))
    assert {uri: [ends(e.range) for e in edits] for uri, edits in edit.changes.items()} == {
        file.uri: [(0, 31, 32), (1, 10, 11)],
        other.as_uri(): [(0, 6, 7), (2, 22, 23)],
    }
    with pytest.raises(JsonRpcException, match="already used"):
        await file.ask("rename", types.RenameParams(file.id, file.at, "A"))


async def test_formatting(file):
    params = types.DocumentFormattingParams(file.id, types.FormattingOptions(8, False))
    await file.type("let a=1")
    assert [edit.new_text for edit in await file.ask("formatting", params)] == ["let a = 1\n"]
    await file.type("let a=")
    assert not await file.ask("formatting", params)


async def test_every_half_typed_state_is_answered(file):
    text = 'dataset d { from = birds, where = row["kind"] in ["🙂"] } # é\nlet f(x) = birds.mass[0]'
    for end in range(len(text)):
        await file.type(BIRDS + text[:end] + "|")
        await file.offers()
        await file.hover()
    assert await file.type(BIRDS + text) == []
