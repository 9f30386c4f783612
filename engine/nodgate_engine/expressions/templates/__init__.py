"""Liquid with LiquidJS's meaning.

python-liquid splits a template into tags and nests its blocks. Its expressions follow Ruby and its renderer
writes flat text, so the tags registered here build nodes that follow JavaScript and print pieces.
"""
