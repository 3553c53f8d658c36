"""The Language Server Protocol, over standard input and output."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from mlflowlang import __version__
from mlflowlang.diagnostics import Diagnostic, Problem, Source, Span, WorkflowError
from mlflowlang.editor.analysis import Analysis
from mlflowlang.editor.completion import offers
from mlflowlang.editor.hover import meaning
from mlflowlang.editor.names import Names
from mlflowlang.editor.place import Place
from mlflowlang.editor.positions import Positions
from mlflowlang.syntax.files import read_source, source_of
from mlflowlang.syntax.formatter import formatted

_SYMBOLS = {
    "param": types.SymbolKind.Constant,
    "let": types.SymbolKind.Variable,
    "function": types.SymbolKind.Function,
    "import": types.SymbolKind.Module,
    "block": types.SymbolKind.Object,
}
_START = types.Position(0, 0)
_REQUEST_FAILED = -32803


class Server(LanguageServer):
    def __init__(self) -> None:
        super().__init__("mlw", __version__, types.TextDocumentSyncKind.Full)
        self.plugins: Sequence[str] = ()
        self.analyses: dict[str, Analysis] = {}

    @property
    def positions(self) -> Positions:
        return Positions(self.workspace.position_encoding or "utf-16")

    def check(self, uri: str) -> None:
        if uri not in self.analyses:
            path = Path(to_fs_path(uri) or f"untitled-{abs(hash(uri))}.mlw").absolute()
            self.analyses[uri] = Analysis(path, self.plugins)
        analysis, document = self.analyses[uri], self.workspace.get_text_document(uri)
        analysis.update(source_of(document.source, str(analysis.path)))
        found = [self.diagnostic(analysis.source, d) for d in analysis.diagnostics]
        params = types.PublishDiagnosticsParams(uri, found, document.version)
        self.text_document_publish_diagnostics(params)

    def diagnostic(self, source: Source, found: Diagnostic) -> types.Diagnostic:
        """One that lies in an imported file is shown at the top, with its own place."""
        message = "\n".join(filter(None, [found.message, found.hint]))
        if found.line and found.file == source.file:
            start = self.positions.position(source, found.line, found.column)
            end = self.positions.position(source, found.end_line, found.end_column)
        else:
            start = end = _START
            message = f"{found.file}:{found.line}: {message}" if found.line else message
        severity = types.DiagnosticSeverity[found.severity.title()]
        return types.Diagnostic(
            types.Range(start, end), message, severity=severity, code=found.code, source="mlw"
        )

    def cursor(self, uri: str, position: types.Position) -> tuple[Analysis, int]:
        analysis = self.analyses[uri]
        return analysis, self.positions.offset(analysis.source, position)

    def names(self, analysis: Analysis) -> Names:
        opened = {other.path.resolve(): other.source for other in self.analyses.values()}
        return Names(lambda file: opened.get(file) or read_source(file), analysis.registry)

    def uri_of(self, span: Span) -> str:
        opened = (uri for uri, other in self.analyses.items() if other.source is span.source)
        return next(opened, Path(span.source.file).as_uri())


server = Server()


def serve(plugins: Sequence[str]) -> None:
    server.plugins, protocol = plugins, sys.stdout.buffer
    with redirect_stdout(sys.stderr):  # A plugin's `print` must not reach the protocol.
        server.start_io(sys.stdin.buffer, protocol)


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
def opened(params: types.DidOpenTextDocumentParams) -> None:
    server.check(params.text_document.uri)


@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def changed(params: types.DidChangeTextDocumentParams) -> None:
    server.check(params.text_document.uri)


@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
def saved(params: types.DidSaveTextDocumentParams) -> None:
    """Any other open file may import this one."""
    for uri in server.analyses:
        server.check(uri)


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def closed(params: types.DidCloseTextDocumentParams) -> None:
    uri = params.text_document.uri
    server.analyses.pop(uri, None)
    server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))


@server.feature(types.TEXT_DOCUMENT_CODE_ACTION)
def quick_fixes(params: types.CodeActionParams) -> list[types.CodeAction]:
    uri, actions = params.text_document.uri, []
    source = server.analyses[uri].source
    for found in server.analyses[uri].diagnostics:
        is_asked = (
            found.line - 1 <= params.range.end.line and params.range.start.line < found.end_line
        )
        if found.fix is not None and found.file == source.file and is_asked:
            shown = server.diagnostic(source, found)
            title = f"Change to {found.fix}" if found.fix else "Remove this"
            edit = types.WorkspaceEdit({uri: [types.TextEdit(shown.range, found.fix)]})
            actions.append(
                types.CodeAction(title, types.CodeActionKind.QuickFix, [shown], edit=edit)
            )
    return actions


@server.feature(
    types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=[".", '"'])
)
def completion(params: types.CompletionParams) -> list[types.CompletionItem]:
    analysis, offset = server.cursor(params.text_document.uri, params.position)
    place = Place(analysis, offset)
    typed = server.positions.range(Span(place.start, offset, analysis.source))
    return [
        types.CompletionItem(
            label,
            kind=types.CompletionItemKind[kind],
            detail=detail or None,
            text_edit=types.TextEdit(typed, label),
        )
        for label, kind, detail in offers(place)
    ]


@server.feature(types.TEXT_DOCUMENT_HOVER)
def hover(params: types.HoverParams) -> types.Hover | None:
    text = meaning(*server.cursor(params.text_document.uri, params.position))
    return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, text)) if text else None


@server.feature(types.TEXT_DOCUMENT_DEFINITION)
def definition(params: types.DefinitionParams) -> types.Location | None:
    analysis, offset = server.cursor(params.text_document.uri, params.position)
    names = server.names(analysis)
    if (symbol := names.at(analysis.path.resolve(), offset)) is None:
        return None
    span = names.definition(symbol)
    return types.Location(server.uri_of(span), server.positions.range(span))


@server.feature(types.TEXT_DOCUMENT_RENAME)
def rename(params: types.RenameParams) -> types.WorkspaceEdit | None:
    analysis, offset = server.cursor(params.text_document.uri, params.position)
    names = server.names(analysis)
    if (symbol := names.at(analysis.path.resolve(), offset)) is None:
        return None
    roots = {server.workspace.root_path, *map(to_fs_path, server.workspace.folders)}
    files = [file for root in roots if root for file in Path(root).rglob("*.mlw")]
    files += [*symbol.file.parent.glob("*.mlw"), *(a.path for a in server.analyses.values())]
    try:
        spans = names.to_rename(symbol, params.new_name, map(Path.resolve, files))
    except Problem as problem:
        raise JsonRpcException(problem.message, _REQUEST_FAILED) from None
    edits: dict[str, list[types.TextEdit]] = {}
    for span in spans:
        edit = types.TextEdit(server.positions.range(span), params.new_name)
        edits.setdefault(server.uri_of(span), []).append(edit)
    return types.WorkspaceEdit(edits)


@server.feature(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL)
def outline(params: types.DocumentSymbolParams) -> list[types.DocumentSymbol]:
    analysis, within = server.analyses[params.text_document.uri], server.positions.range
    statements = server.names(analysis).statements(analysis.path.resolve()).values()
    return [
        types.DocumentSymbol(
            name.name,
            _SYMBOLS[keyword],
            within(span),
            within(name.span),
            detail=kind.name if kind else keyword,
        )
        for keyword, name, _, kind, span in sorted(statements, key=lambda s: s.span.start)
    ]


@server.feature(types.TEXT_DOCUMENT_FORMATTING)
def formatting(params: types.DocumentFormattingParams) -> list[types.TextEdit]:
    uri = params.text_document.uri
    source, before = server.analyses[uri].source, server.workspace.get_text_document(uri).source
    try:
        after = formatted(before)
    except (Problem, WorkflowError):
        return []
    whole = server.positions.range(Span(0, len(source.text), source))
    return [] if after == before else [types.TextEdit(whole, after)]
