"""The pages of the manual that are generated from the source. tests/write_reference.py writes them."""

from . import api, codes, commands


def generated():
    """The text of each generated file, by its path in the project."""
    return api.pages() | codes.pages() | commands.pages()
