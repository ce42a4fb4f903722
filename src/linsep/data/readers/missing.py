"""The ways in which people and programs write "no value"."""

# Missing in any column. "None" and "-" are absent: they are often real levels.
MISSING = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", r"\N", "?")

# Missing in a column of numbers, dates or booleans, in any letter case.
NO_NUMBER = frozenset(word.lower() for word in MISSING) | {
    *("", ".", "..", "-", "--", "–", "—", "n.a.", "none", "nil", "nat", "missing"),
    *("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
}
