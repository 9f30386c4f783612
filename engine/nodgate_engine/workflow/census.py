"""Counts a long YAML file's values with libyaml. The parser that reads it would take seconds to reach the limit."""

from contextlib import suppress

import yaml

from nodgate_engine.values import MAX_DEPTH


def line_past(most: int, source: str) -> int | None:
    """The line, from 0, of the first value past `most`. Any other fault is left to that parser, which words it."""
    if len(source) <= most or not yaml.__with_libyaml__:
        return None
    values = depth = 0
    with suppress(yaml.YAMLError, ValueError):
        for event in yaml.parse(source, yaml.CBaseLoader):
            values += isinstance(event, yaml.NodeEvent)
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if values > most and event.start_mark:
                return event.start_mark.line
            if depth > MAX_DEPTH:
                break
    return None
