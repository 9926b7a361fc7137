"""What a user can say about a file that does not speak for itself."""

import attrs

from deccal.core.errors import InputError


def _separator(given: str | None) -> str | None:
    return "\t" if given in ("tab", "\\t") else given


@attrs.frozen(kw_only=True)
class ReadOptions:
    """Each field is worked out from the file when it is None, and refused if that is ambiguous."""

    separator: str | None = attrs.field(default=None, converter=_separator)
    decimal: str | None = None
    day_first: bool | None = None
    encoding: str | None = None
    header_line: int | None = None
    sheet: str | None = None

    def __attrs_post_init__(self) -> None:
        separator = self.separator
        if separator is not None and (len(separator) != 1 or not separator.isascii() or separator in '"\r\n'):
            raise InputError(f"--separator must be one character, such as ';', or 'tab', not {separator!r}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        if self.header_line is not None and self.header_line < 1:
            raise InputError(f"--header-line counts from 1, so it cannot be {self.header_line}.")
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, ValueError):
                raise InputError(f"--encoding {self.encoding!r} is unknown. Use a name such as cp1251.") from None
