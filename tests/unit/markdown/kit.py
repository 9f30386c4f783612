from nodgate_bot import markdown
from nodgate_engine import passages
from nodgate_engine.cards import Action


def rendered(template, **values):
    return markdown.of_pieces(passages.of_template(template, values))


def action(template, **values):
    found = passages.of_template(template, values)
    fixed = {"step": "tell", "operation_id": "", "connector": None, "target": "", "method": "POST", "where": ""}
    return Action(**fixed, text=passages.text_of(found), passages=found)


def links(document):
    spans = (span for block in document.blocks for span in getattr(block, "spans", ()))
    return [(span.text, span.url) for span in spans if span.url]
