"""Strict simulators on loopback sockets, and the commands that run a real gateway between them.

The simulators judge the gateway, so they share no code with it:

    server.py                   what they have in common
    slack/  wecom/  feishu/     the chat platforms
    shop.py                     a system that takes orders

These join them to a gateway:

    gateway.py                  `sandboxed`: a gateway on the user's own files, cut off from everything real
    isolation.py                its outbound session, which can reach only the simulators
    platforms.py                what it needs of each chat platform, which that folder's `adapter.py` gives
    registry.py                 the list of those adapters
    window.py                   what the demo needs of each, which that folder's `window.py` gives
    markdown_tree.py            Markdown that a simulator has read, for a page to draw
    clock.py                    time that moves only when it is told to
    groups.py                   who is in the groups that the policies name
    stand_in.py  replies.py     what answers for every other system, and its script
    preview/  scenarios/  demo/ `nodgate preview`, `nodgate test` and `nodgate demo`
"""
