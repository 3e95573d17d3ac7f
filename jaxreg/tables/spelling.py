"""How people and spreadsheets write numbers, missing values and dates. The patterns suit both Python and Arrow."""

import re

from jaxreg.text import quoted

MISSING = ("", "NA", "N/A", "n/a", "#N/A", "?", "NaN", "nan", "NULL", "null", "<NA>")
MISSING_NUMBER = (*MISSING, "na", "None", ".", "-nan")  # elsewhere these may be levels
NUMBER = r"(?i)^[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|inf|infinity)$"
GAPS = " \xa0\u202f'’"  # marks of thousands that cannot be taken for a decimal mark
SPACED = r"^[-+]?[1-9][0-9]{0,2}([" + GAPS + r"][0-9]{3})+([.,][0-9]*)?$"
# With separators, a currency or a per cent sign, and then perhaps with a unit.
DRESSED = r"^[-+(−]?[$€£¥]? ?[-−]?[0-9]+([.," + GAPS + r"][0-9]+)*([eE][-+]?[0-9]+)?[" + GAPS + r"]?[%$€£¥]?\)?$"
WITH_UNIT = r"^([-+−]?[0-9]+([.,][0-9]+)* ?[a-zA-Zµ°/²³]{1,6}|(EUR|USD|GBP|CHF) ?-?[0-9]+([.,'][0-9]+)*)$"
ORDINAL = r"[0-9](st|nd|rd|th)$"
TRUTHS = ("False", "false", "FALSE", "True", "true", "TRUE")
_DAY_OR_MONTH_FIRST = r"[0-9]{1,2}[-/.]([0-9]{1,2}|[A-Za-z]{3})[-/.][0-9]{2}([0-9]{2})?"
DATE = r"^([0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|" + _DAY_OR_MONTH_FIRST + r")([ T].*)?$"
GROUPED = {".": r"^[-+]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]*)?$", ",": r"^[-+]?[1-9][0-9]{0,2}(\.[0-9]{3})+(,[0-9]*)?$"}
DECIMAL_COMMA = r"^[-+]?[0-9]*,[0-9]+([eE][-+]?[0-9]+)?$"
FEW_LEVELS = 12  # more than these that look like numbers are a measurement


def is_numeric(text: str) -> bool:
    return bool(re.match(NUMBER, text) or re.match(DRESSED, text)) and not re.match(DATE, text)


def decimal_mark(rows: list[tuple[int, list[str]]], comma_likely: bool) -> str | None:
    """The mark that some cells prove, in which case the other one groups thousands."""
    commas = [
        re.sub(f"[{GAPS}]", "", each) if re.match(SPACED, each) else each
        for _, cells in rows
        for each in cells
        if "," in each
    ]
    grouped = [each for each in commas if re.match(GROUPED["."], each)]
    if any("." in each or each.count(",") > 1 for each in grouped):
        return "."
    decimal = [each for each in commas if re.match(DECIMAL_COMMA, each) or re.match(GROUPED[","], each)]
    if set(decimal) - set(grouped):
        return ","
    points = (
        [(line, each) for line, cells in rows for each in cells if "." in each and is_numeric(each)]
        if comma_likely
        else []
    )
    if points and all(re.match(GROUPED[","], each) for _, each in points):
        line, each = points[0]
        raise ValueError(
            f'line {line:,} has {quoted(each)}; pass --decimal "." if that is a decimal point, '
            'or --decimal "," if it marks thousands'
        )
    return None


def require_no_numbers(name: str, levels: list) -> None:
    """A measurement that is held as text would become an indicator for each value."""
    some = [each for each in levels[:: 1 + len(levels) // 1000] if isinstance(each, str)]
    numeric = [is_numeric(each.strip()) for each in some]
    fractions = sum(number and "." in each for each, number in zip(some, numeric, strict=True))
    if (len(some) > FEW_LEVELS or fractions > 2) and sum(numeric) > len(some) / 2:
        stray = "" if all(numeric) else f" apart from {quoted(some[numeric.index(False)])}"
        raise ValueError(
            f"column {quoted(name)} is text, but looks like numbers{stray}; "
            "convert it to numbers, or to a categorical type"
        )
