"""Translating text: the engine interface, the engines, and the pipeline around them."""
