"""Every page's command lines parse, its specs load and its links lead somewhere."""

import re
import shlex

import click
import pytest
import yaml

from reconciler.cli.main import cli
from reconciler.loader.declarations import SECTIONS
from reconciler.model.monitor import MonitorSpec
from reconciler.model.profiles import InferenceLog
from tests.docs.pages import DOCS, PAGES, ROOT, blocks, prose
from tests.loader.specs import loaded

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

COMMAND_LINE = re.compile(r"(?:^ *(?:\$ )?|&& |run: |if |\$\()reconciler ([^\n]+)", re.MULTILINE)
SHELL_SYNTAX = re.compile(r"[|&;<>()]+")
WHAT_EXAMPLES_REFER_TO = {
    "catalogs": {"main": {"location": "lake"}},
    "channels": {"oncall": {"url": "${env:ONCALL_URL}"}},
}


def command_lines(text):
    for line in COMMAND_LINE.findall(text.replace("\\\n", " ")):
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        words = []
        for word in lexer:
            if SHELL_SYNTAX.fullmatch(word):
                break
            words.append(word)
        yield words


def check_syntax(words, command=cli, is_whole=True):
    """Commands, options and the number of arguments. Values may be placeholders."""
    context = click.Context(command, help_option_names=["--help"])
    given, rest, _ = command.make_parser(context).parse_args(list(words))
    if isinstance(command, click.Group) and rest and rest[0].islower():
        inner = command.get_command(context, rest[0])
        assert inner, f"no command {rest[0]}"
        check_syntax(rest[1:], inner, is_whole)
    elif is_whole and "help" not in given:
        assert not rest, f"too many arguments: {words}"
        required = [each.name for each in command.params if each.required]
        assert all(isinstance(given.get(name), str | tuple) for name in required), words


@pytest.mark.parametrize("line", ["plna", "plan --nope", "show", "show a b", "ack a", "tokens x"])
def test_a_wrong_command_line_would_be_noticed(line):
    (words,) = command_lines(f"$ reconciler {line} | less")
    with pytest.raises((AssertionError, click.UsageError)):
        check_syntax(words)


@each_page
def test_command_lines_parse(page):
    for language, text in blocks(page):
        for words in command_lines(text) if language in ("sh", "console", "yaml") else ():
            check_syntax(words)
    for mention in re.findall(r"`(reconciler [^`]+)`", prose(page)):
        for words in command_lines(mention.replace("\n", " ")):
            check_syntax(words, is_whole=False)


def test_the_examples_in_the_help_parse():
    pending = [cli]
    while pending:
        command = pending.pop()
        for words in command_lines(command.epilog or ""):
            check_syntax(words)
        if isinstance(command, click.Group):
            pending += [command.get_command(None, name) for name in command.list_commands(None)]


@each_page
def test_specs_load(page, tmp_path):
    for language, text in blocks(page):
        document = next(yaml.safe_load_all(text)) if language == "yaml" else None
        if isinstance(document, dict) and document.keys() & SECTIONS:
            rest = {
                key: value for key, value in WHAT_EXAMPLES_REFER_TO.items() if key not in document
            }
            files = {"page.yaml": text, "rest.yaml": yaml.safe_dump(rest)}
            loaded(tmp_path, files).raise_for_errors()


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub("`[^`]*`", "", prose(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_architecture_page_names_files_that_exist():
    files = re.findall(r"`([\w/]+\.py)`", prose(DOCS / "architecture.md"))
    assert files
    assert [
        f for f in files if not ((ROOT / "reconciler" / f).exists() or (ROOT / f).exists())
    ] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_references_name_every_field_and_command():
    specs, commands = (DOCS / "specs.md").read_text(), (DOCS / "cli.md").read_text()
    fields = [*MonitorSpec.model_fields, *InferenceLog.model_fields]
    assert [field for field in fields if f"`{field}`" not in specs] == []
    assert [name for name in cli.list_commands(None) if f"`{name}" not in commands] == []
