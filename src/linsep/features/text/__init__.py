"""Text as features: tokens, n-grams, their weights, and designed features."""

from linsep.features.text.column import TextColumn
from linsep.features.text.documents import is_free_text
from linsep.features.text.learning import learn_text_column, survey_text
from linsep.features.text.options import TextOptions, text_options
from linsep.features.text.weighting import learn_weighting

__all__ = [
    "TextColumn",
    "TextOptions",
    "is_free_text",
    "learn_text_column",
    "learn_weighting",
    "survey_text",
    "text_options",
]
