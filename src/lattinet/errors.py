"""What lattinet raises when it refuses something. Each message names the place and the remedy."""


class InputError(ValueError):
    """Data, a parameter or a file that lattinet cannot take."""


class CellError(InputError):
    """A fault in one cell, or in a whole row when `column` is None.

    The parts stay apart, so that a caller who knows where the rows came from can restate the place
    as a line of a file. `row` counts from 0, and `column` is a name or an index from 0.
    """

    def __init__(self, row: int, column: str | int | None, problem: str, table: str = "X") -> None:
        super().__init__(row, column, problem, table)
        self.row, self.column, self.problem, self.table = row, column, problem, table

    def __str__(self) -> str:
        column = "" if self.column is None else f", column {self.column!r}"
        return f"{self.table}, row {self.row}{column}: {self.problem}"


class MissingExtraError(ImportError):
    """An optional library is not installed."""
