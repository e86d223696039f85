"""Users' text in CSV, written so that a spreadsheet shows it and never runs it."""

import re

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_SPLITS_A_FIELD = re.compile(r'[",;\t\r\n]')  # a spreadsheet may take ; or tab for the separator


def text_field(text: str) -> str:
    """One field. Text that would be taken for a formula gets an apostrophe in front."""
    if _FORMULA.match(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _SPLITS_A_FIELD.search(text) else text
