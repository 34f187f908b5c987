"""The one error that says nothing is wrong with the call, only with what the data can tell."""


class NotIdentifiedError(ValueError):
    """The data cannot answer the question: the arms do not overlap, say, or there are too few rows.

    Attributes
    ----------
    finding : str
        What the data show.
    remedy : str
        What to do or to ask instead. It may be empty.
    """

    def __init__(self, finding: str, remedy: str = "") -> None:
        super().__init__(finding, remedy)
        self.finding, self.remedy = finding, remedy

    def __str__(self) -> str:
        return ". ".join(filter(None, [self.finding, self.remedy]))

    def within(self, context: str) -> NotIdentifiedError:
        """The same refusal, after words that say where it arose."""
        return NotIdentifiedError(f"{context} {self.finding}", self.remedy)
