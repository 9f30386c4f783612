"""A target's `prepare(rig)` gives its seeds, and its `feed(data)` raises on a fault."""

from fuzz import callbacks, expressions, markdown, uploads

TARGETS = {
    "tokens": callbacks.Tokens,
    "conditions": expressions.Conditions,
    "templates": expressions.Templates,
    "slack": callbacks.Slack,
    "wecom": callbacks.WeCom,
    "robot": callbacks.Robot,
    "feishu": callbacks.Feishu,
    "frames": callbacks.FeishuFrames,
    "markdown": markdown.Markdown,
    "uploads": uploads.Uploads,
}
