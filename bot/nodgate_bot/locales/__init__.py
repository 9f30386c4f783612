"""The catalogues, one for each language, and the program that keeps them in step with the code.

`en.po` is written by hand: `msgid` is a phrase's key and `msgstr` its English. In every other catalogue `msgid` is the
English and `msgstr` its translation; a phrase has its key in `msgctxt`, and a message from the code has no `msgctxt`.
"""
