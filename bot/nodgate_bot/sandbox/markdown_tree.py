"""Markdown that a simulator has read, as the demo's `markdown.js` draws it."""

from markdown_it.tree import SyntaxTreeNode

from nodgate_bot.sandbox.server import Json


def as_nodes(parent: SyntaxTreeNode) -> list[Json]:
    return [
        {
            "type": node.type,
            "tag": node.tag,
            "text": "" if node.children else node.content,
            "attrs": node.attrs,
            "children": as_nodes(node),
        }
        for node in parent.children
    ]
