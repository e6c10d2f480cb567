"""Dates and clock times, as seconds since the earliest of them."""

import re

import numpy as np

from cwpinn.errors import InputError
from cwpinn.tables.table import TEXT, Table

DAY = 86400
_CLOCK = r"(\d+):([0-5]\d)(?::([0-5]\d))?([.,]\d+)?\s?([ap]m)?"
_DAY_AND_MONTH = r"(\d\d?)([./-])(\d\d?)\2(\d{4}|\d\d)(?!\d)"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    rf"\d{{4}}[./-]\d\d?[./-]\d\d?|{_DAY_AND_MONTH}"
    rf"|(?:[a-z]{{3,9}},? )?(?:\d\d?[ -]{_MONTH}[ -]|{_MONTH} \d\d?(?:st|nd|rd|th)?,? )(?:\d{{4}}|\d\d)"
)
MOMENT = re.compile(rf"(?:{_DATE})(?:(?:T|,?\s+){_CLOCK}\s?(?:Z|UTC|GMT|[-+]\d\d:?(?:\d\d)?)?)?|{_CLOCK}", re.I)


def seconds_since_earliest(moments: np.ndarray) -> np.ndarray:
    """An array of datetime64 or timedelta64 as float seconds, with NaN for NaT. A duration keeps its zero."""
    known = moments[~np.isnat(moments)]
    if moments.dtype.kind == "M":
        moments = moments - (known.min() if known.size else moments)
    if np.datetime_data(moments.dtype)[0] in "YM":  # NumPy does not divide years or months by seconds
        moments = moments.astype("m8[ns]")
    return moments / np.timedelta64(1, "s")


def seconds_from_text(cells: list[str], rows: np.ndarray, table: Table) -> np.ndarray:
    """Seconds for the dates or clock times in `cells`, which stand in those `rows` of the table."""
    clock = re.compile(_CLOCK, re.I)
    if clock.fullmatch(cells[0]):
        days = [c.values for c in table.columns if c.name.lower() in ("date", "datum") and c.values.dtype == TEXT]
        if not days or clock.fullmatch(days[0][rows[0]]):
            return _clock_seconds([clock.fullmatch(cell) for cell in cells], cells, rows, table)
        cells = [f"{day.removesuffix(' 00:00:00')} {cell}" for day, cell in zip(days[0][rows], cells, strict=True)]
    readings = [_date_seconds(spelling, cells, rows, table) for spelling in _year_first(cells)]
    if not np.array_equal(readings[0], readings[-1]):
        index = int(np.argmax(readings[0] != readings[-1]))
        raise InputError(
            f"{table.place(rows[index])}: '{cells[index]}' could have the day or the month first. "
            "Write the dates year first, as in 2024-01-31."
        )
    return readings[0]


def _year_first(cells: list[str]) -> list[list[str]]:
    """The cells with 01/02/2024 rewritten year first, once for each order of day and month that fits them all."""
    matches = list(map(re.compile(_DAY_AND_MONTH).match, cells))
    if not (found := [match for match in matches if match]):
        return [cells]
    orders = [(3, 1)] if found[0][2] == "." else [(3, 1), (1, 3)]  # dotted dates always have the day first
    orders = [(month, day) for month, day in orders if all(int(match[month]) <= 12 for match in found)] or orders[:1]

    def rewritten(match: re.Match[str], month: int, day: int) -> str:
        year = match[4] if len(match[4]) == 4 else ("19" if match[4] >= "69" else "20") + match[4]
        return f"{year}-{match[month]:0>2}-{match[day]:0>2}{match.string[match.end() :].lstrip(',')}"

    return [
        [rewritten(match, *order) if match else cell for match, cell in zip(matches, cells, strict=True)]
        for order in orders
    ]


def _date_seconds(spelling: list[str], cells: list[str], rows: np.ndarray, table: Table) -> np.ndarray:
    import pandas as pd

    moments = pd.to_datetime(spelling, format="ISO8601", utc=True, errors="coerce").tz_localize(None).to_numpy()
    moments = moments.astype("M8[us]")
    for index in np.flatnonzero(np.isnat(moments)):
        text = spelling[index]
        # The lenient parser would take 2024-13-01 for the 13th of January.
        if MOMENT.fullmatch(text) and not re.match(r"\d{4}\D(1[3-9]|[2-9]\d)\D|\d+:", text):
            moment = pd.to_datetime(text, format="mixed", utc=True, errors="coerce")
            moments[index] = moment.to_datetime64()
        if np.isnat(moments[index]):
            raise _not_a_moment(cells[index], rows[index], table)
    return seconds_since_earliest(moments)


def _clock_seconds(matches: list[re.Match[str] | None], cells: list[str], rows: np.ndarray, table: Table) -> np.ndarray:
    seconds = np.empty(len(cells))
    for index, match in enumerate(matches):
        if not match:
            raise _not_a_moment(cells[index], rows[index], table)
        hour, minute, second, fraction, half = match.groups("")
        if fraction and not second:  # a stopwatch: 12:30.5
            hour, minute, second = "0", hour, minute
        hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour)
        seconds[index] = 3600 * hours + 60 * int(minute) + float("0" + second + fraction.replace(",", "."))
    midnights = np.diff(seconds, prepend=seconds[0]) < -DAY / 2
    if midnights.any() and seconds.max() < DAY:
        seconds += DAY * np.cumsum(midnights)
        if (np.diff(seconds) < 0).any() or np.ptp(seconds) >= DAY:
            index = int(midnights.argmax())
            raise InputError(
                f"{table.place(rows[index])}: '{cells[index]}' could be on the same day as the row above or on the "
                "next. Write the date with each time, as in 2024-01-31 23:59."
            )
    return seconds - seconds.min()


def _not_a_moment(cell: str, row: int, table: Table) -> InputError:
    return InputError(
        f"{table.place(row)}: '{cell[:60]}' is not a date or time like the others. Write them as in 2024-01-31 23:59."
    )
