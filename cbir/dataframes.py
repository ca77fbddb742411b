"""The type of a pandas table, for hints that resolve whether or not pandas is installed."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pandas import DataFrame
else:
    DataFrame = Any

__all__ = ["DataFrame"]
