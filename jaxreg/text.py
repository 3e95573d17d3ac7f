"""Users' names inside our sentences and tables."""

from collections.abc import Sequence

NAMED = 10  # in one sentence
LONGEST = 60  # characters of a quotation


def printable(text: str) -> str:
    """Control characters spelled out, so that a name cannot drive the terminal."""
    return "".join(each if each.isprintable() or each == "\n" else repr(each)[1:-1] for each in text)


def quoted(text: str) -> str:
    return f'"{printable(text[:LONGEST])}{"..." * (len(text) > LONGEST)}"'.replace("\n", "\\n")


def listed(names: Sequence[str]) -> str:
    shown = [printable(name) for name in names[:NAMED]] + [f"{len(names) - NAMED:,} more"] * (len(names) > NAMED)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
