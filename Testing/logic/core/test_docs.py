import re
import shlex
from pathlib import Path

import pytest

from VesselSegLogic.cli import command_parser

ROOT = Path(__file__).resolve().parents[3]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("Resources/*/*.md")]


def test_every_link_between_pages_leads_somewhere():
    links = [
        (page, link)
        for page in PAGES
        for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8"))
    ]
    assert len(links) > 30
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def example_commands():
    for page in PAGES:
        text = page.read_text("utf-8").replace("\\\n", " ")
        # A line with brackets is a synopsis.
        yield from re.findall(r"^(?: {4}|\.venv/bin/)?vesselseg ([^\[\n]+)$", text, re.MULTILINE)


@pytest.mark.parametrize("command", sorted(set(example_commands())))
def test_every_example_command_is_understood(command):
    assert callable(command_parser().parse_args(shlex.split(command, comments=True)).run)
