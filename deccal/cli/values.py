"""The small syntax that flags share: lists, `key=value` pairs, and values."""

import re
import tomllib
from collections.abc import Sequence

from deccal.core.errors import InputError

_NUMBER = re.compile(r"[+-]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_WHOLE = re.compile(r"[+-]?[0-9]{1,18}")
_ITEM = re.compile(r'(?:"[^"]*"|[^,])+')
_PAIR = re.compile(r'(\s*"[^"]*"\s*|[^=]*)=(.*)', re.DOTALL)


def items(text: str) -> list[str]:
    """Split at commas, except between double quotes."""
    return [item.strip() for item in _ITEM.findall(text) if item.strip()]


def unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] == '"' else text


def names(given: Sequence[str] | None) -> tuple[str, ...]:
    """From a flag that takes a list and may be repeated."""
    return tuple(unquoted(item) for each in given or () for item in items(each))


def numbers(given: Sequence[str] | None, flag: str, example: str) -> tuple[float, ...]:
    """Distinct numbers, in the order given."""
    found = names(given)
    if given and not (found and all(map(_NUMBER.fullmatch, found))):
        raise InputError(f"{flag} takes numbers, as in {flag} {example}, not {','.join(given)!r}.")
    return tuple(dict.fromkeys(map(float, found)))


def pair(text: str, flag: str, example: str) -> tuple[str, str]:
    found = _PAIR.fullmatch(text)
    if found is None or not found[1].strip() or not found[2].strip():
        raise InputError(f"{flag}: {text!r} is not of the form key=value. Write it as in {example}")
    return unquoted(found[1].strip()), found[2].strip()


def pairs(text: str, flag: str, example: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for key, given in (pair(item, flag, example) for item in items(text)):
        if key in found:
            raise InputError(f"{flag}: {key!r} is given twice. Give it once.")
        found[key] = given
    return found


def value(text: str) -> object:
    """A number, true or false, a list with slashes, TOML if it opens as TOML does, or else text. 007 is text."""
    if text.startswith(("[", "{", '"', "'")):
        try:
            return tomllib.loads(f"value = {text}")["value"]
        except (ValueError, RecursionError):
            raise InputError(
                f"Cannot read {text!r:.60}. Close its brackets or quotes, or write a list as 1/2."
            ) from None
    if "/" in text:
        return tuple(value(each.strip()) for each in text.split("/"))
    if _NUMBER.fullmatch(text):
        return int(text) if _WHOLE.fullmatch(text) else float(text)
    return {"true": True, "false": False}.get(text.casefold(), text)
