"""One legend for all that is drawn on an axes, however many calls drew it."""

from collections import Counter
from typing import Any, NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes

from linsep.plot import style

_MOST_OF_ONE_FIT = 12
# An artist carries its own entry, so that clearing the axes forgets it.
_ENTRY = "linsep_entry"


class Entry(NamedTuple):
    place: int
    fit: int
    fit_name: str | None
    text: str
    only_to_compare: bool
    details: Any


class Legend:
    """The entries of one call, after those of the calls before it.

    Attributes
    ----------
    fit : int
        How many calls came before.
    earlier : list
        Their entries, in order.
    """

    def __init__(self, ax: Axes, label: object = None) -> None:
        self.ax, self.name = ax, None if label is None else style.label(label)
        artists = [artist for artist in ax.get_children() if hasattr(artist, _ENTRY)]
        self._artists = sorted(artists, key=lambda artist: getattr(artist, _ENTRY).place)
        self._users_own = list(zip(*ax.get_legend_handles_labels(), strict=True))
        self.earlier: list[Entry] = [getattr(artist, _ENTRY) for artist in self._artists]
        self.fit = self.earlier[-1].fit + 1 if self.earlier else 0

    @property
    def next_style(self) -> int:
        """The first position in the palette that no entry has taken."""
        return len(self._users_own) + len(self._artists)

    def add(
        self, artist: Artist, text: str = "", *, only_to_compare: bool = False, details: Any = None
    ) -> None:
        """An entry that is `only_to_compare` is listed once there is another fit, or a label."""
        entry = Entry(len(self._artists), self.fit, self.name, text, only_to_compare, details)
        setattr(artist, _ENTRY, entry)
        self._artists.append(artist)

    def draw(self, **options: Any) -> None:
        entries = [getattr(artist, _ENTRY) for artist in self._artists]
        sizes = Counter(entry.fit for entry in entries if not entry.only_to_compare)
        listed = list(self._users_own)
        for artist, entry in zip(self._artists, entries, strict=True):
            name = entry.fit_name or (f"fit {entry.fit + 1}" if self.fit else "")
            if sizes[entry.fit] <= _MOST_OF_ONE_FIT and (name or not entry.only_to_compare):
                listed.append((artist, ": ".join(filter(None, [name, entry.text]))))
        if not listed:
            return
        handles, texts = zip(*listed, strict=True)
        options |= {"ncols": 1 if len(texts) <= _MOST_OF_ONE_FIT else 2, "edgecolor": "#DDDDDD"}
        # The texts are set afterwards, since Matplotlib may drop those that start with "_".
        box = self.ax.legend(handles, [""] * len(texts), fontsize="small", **options)
        for drawn, text in zip(box.get_texts(), texts, strict=True):
            drawn.update(style.literal() | {"text": text})
        box.set_in_layout(False)  # it lies inside the axes
