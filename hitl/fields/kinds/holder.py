"""What groups and lists share: they hold other fields, and show them a page at a time."""

from abc import abstractmethod
from math import ceil

from hitl.fields.field import Field, Slot


class Holder(Field):
    def __init__(self, slot: Slot) -> None:
        super().__init__(slot)
        self._page = 1

    @property
    @abstractmethod
    def rows(self) -> list[Field]:
        """The fields that are spread over the pages."""

    @property
    @abstractmethod
    def page_size(self) -> int: ...

    @property
    def pages(self) -> int:
        return max(ceil(len(self.rows) / self.page_size), 1)

    @property
    def page(self) -> int:
        """Counted from 1."""
        return min(self._page, self.pages)

    @property
    def span(self) -> range:
        """The positions of the rows on this page."""
        start = (self.page - 1) * self.page_size
        return range(start, min(start + self.page_size, len(self.rows)))

    def turn_to(self, page: int) -> None:
        self._page = page

    def bring_up(self, row: Field) -> None:
        """Turn to the page that has the row."""
        if row in self.rows:
            self._page = self.rows.index(row) // self.page_size + 1

    def troubled_elsewhere(self, messages: dict[str, str]) -> list[Field]:
        """The rows on other pages that have a problem."""
        span = self.span
        others = (row for index, row in enumerate(self.rows) if index not in span)
        return [row for row in others if any(each.id in messages for each in row.walk())]
