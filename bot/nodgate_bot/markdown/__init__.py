"""One tree for all Markdown. Each destination draws it, and none is ever handed the source.

    tree.py       `Document` and its blocks
    syntax.py     markdown-it, set up so that it drops no word and takes linear time
    parser.py     from Markdown, or from a template's passages, to the tree
    links.py      which links are kept, and how their hosts are shown
    captions.py   how an image that names a file reads
    reports.py    the documents of a question and of an action
    layout.py     the tree as a flat list of lines, for chat, and as plain text
    parts.py      cutting those lines into messages
    marks.py      styles as `**` and its like, for a dialect of Markdown

The drawings are the `markdown.py` of each platform's folder, and of the console.
"""

from nodgate_bot.markdown.layout import plain
from nodgate_bot.markdown.parser import of_pieces, parse
from nodgate_bot.markdown.reports import around, beside_report, draws, of_action, of_question
from nodgate_bot.markdown.tree import Block, Code, Document, Heading, List, Paragraph, Quote, Rule, Span, Table

__all__ = [
    "Block",
    "Code",
    "Document",
    "Heading",
    "List",
    "Paragraph",
    "Quote",
    "Rule",
    "Span",
    "Table",
    "around",
    "beside_report",
    "draws",
    "of_action",
    "of_pieces",
    "of_question",
    "parse",
    "plain",
]
