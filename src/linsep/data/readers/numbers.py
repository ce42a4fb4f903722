"""Numbers as people write them: 1,234.5 and 1.234,5, (12), 12 %, $3, −4 and １２."""

import polars as pl

from linsep.data.readers.cells import FEW_LEVELS, MOST_STRAY_WORDS, STRAY_SHARE, Cells

# One thousand or so, or one and a bit: only other numbers can tell.
EITHER_MARK = r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}"
# Among fewer numbers, words in this share of the cells are levels and not slips.
_LEVEL_SHARE = 0.1
_LEADING_ZERO = r"^0[0-9]+$"
_CURRENCY = r"\s*[$€£¥円₹]\s*"


def plain_numbers(cells: pl.Series) -> pl.Series:
    """Parse numbers as programs write them. Other cells become null."""
    integers = cells.cast(pl.Int64, strict=False)
    others = cells.filter(integers.is_null()).cast(pl.Float64, strict=False)
    return cells.cast(pl.Float64, strict=False) if others.is_not_nan().any() else integers


def are_codes(cells: pl.Series) -> bool:
    """Whether digits name things: they have leading zeros, or more digits than a number keeps."""
    lengths = cells.str.len_bytes()
    suspects = cells.filter((cells.str.starts_with("0") & (lengths > 1)) | (lengths > 18))
    if not suspects.str.contains(rf"{_LEADING_ZERO}|^[0-9]{{19,}}$").any():
        return False
    return not cells.str.contains(r"^-?[0-9]*[.,][0-9]+$").any()


def undecorated(cells: pl.Series) -> pl.Series:
    """Leave a sign, digits and marks. A percentage stays a number of percent."""
    return (
        cells.str.normalize("NFKC")
        .str.strip_chars()
        .str.replace_all("[−–]", "-")
        .str.replace(_CURRENCY, "")
        .str.replace(r"\s*%$", "")
        .str.replace(r"^\(([0-9.,][0-9.,'’ ]*)\)$|^([0-9.,][0-9.,'’ ]*)-$", "-${1}${2}")
    )


def shared_unit(cells: pl.Series) -> str | None:
    """The unit that follows every number, if the cells are too varied to be levels."""
    cells = cells.drop_nulls()
    units = cells.str.extract(r"^[-+]?[0-9][0-9.,]* ?([\p{L}°][\p{L}/²³]{0,9})$").unique()
    is_measured = len(cells) > FEW_LEVELS or (len(cells) > 2 and cells.str.contains("[.,]").any())
    return units.item() if len(units) == 1 and is_measured else None


def _written_with(decimal: str) -> str:
    other = "," if decimal == "." else "."
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{other}'’ ][0-9]{{3}})+"
    if decimal == ".":
        grouped += r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"  # lakhs and crores
    digits = rf"(?:(?:{grouped}|[0-9]+)(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    return rf"^[-+]?(?:{digits}(?:[eE][-+]?[0-9]+)?|(?i:inf|infinity))$"


def read_numbers(cells: pl.Series, decimal: str) -> pl.Series:
    """Parse undecorated cells with the given decimal mark. Other cells become null."""
    thousands = "[,'’ ]" if decimal == "." else "[.'’ ]"
    digits = cells.str.replace_all(thousands, "").str.replace(",", ".", literal=True)
    return plain_numbers(digits.set(~cells.str.contains(_written_with(decimal)), None))


def marks_shown(cells: pl.Series) -> dict[str, pl.Series]:
    """For each decimal mark, the undecorated cells that are numbers with that mark only."""
    point, comma = (cells.str.contains(_written_with(mark)) for mark in ".,")
    shown = {".": cells.filter(point & ~comma), ",": cells.filter(comma & ~point)}
    return {mark: examples for mark, examples in shown.items() if len(examples)}


def is_measurement(column: pl.Series) -> bool:
    return column.dtype.is_float() or (column.dtype.is_integer() and column.n_unique() > FEW_LEVELS)


def holds_numbers(cells: Cells, plain: pl.Series, is_level: bool, is_typed_in: bool) -> bool:
    """Whether a column holds numbers, perhaps with slips, given its undecorated distinct strings.

    Strings that a frame declares as such count as numbers only if they are too many for levels.
    """
    is_number = plain.str.contains(f"{_written_with('.')}|{_written_with(',')}")
    found = plain.filter(is_number)
    n_words = plain.count() - len(found)
    if found.is_empty() or are_codes(found):
        return False
    has_fractions = len(found) > 2 and found.str.contains("[.,]").any()
    is_measured = len(found) > FEW_LEVELS or has_fractions
    if not n_words:
        return is_typed_in or is_measured
    if is_level:
        return False
    n_cells, n_filled = len(cells.rows(~is_number)), cells.column.count()
    is_common = len(found) <= FEW_LEVELS and n_cells > max(1, _LEVEL_SHARE * n_filled)
    if is_measured and not is_common and n_words <= max(1, min(len(found) // 4, MOST_STRAY_WORDS)):
        return True
    is_rare = n_cells <= max(1, STRAY_SHARE * n_filled)
    return is_rare and len(found) >= 2 * n_words and (is_typed_in or is_measured)
