"""`.dt`."""

from functools import reduce
from operator import add
from typing import Literal

from tailrace.dsl.expr import Expr, apply, as_expr
from tailrace.dsl.namespaces.namespace import Namespace
from tailrace.frozen import frozen
from tailrace.plan import types as t
from tailrace.plan.functions.times import MICROSECONDS

type FixedUnit = Literal["week", "day", "hour", "minute", "second", "millisecond", "microsecond"]
type Unit = Literal["year", "quarter", "month"] | FixedUnit
type Count = int | Expr | None


@frozen(eq=False)
class TimeMethods(Namespace):
    """For dates, timestamps and instants. An instant is read on the clock of UTC; `to_zone` gives another."""

    _time: Expr

    def year(self) -> Expr:
        """The year."""
        return apply("year", self._time)

    def quarter(self) -> Expr:
        """The quarter, from 1 to 4."""
        return apply("quarter", self._time)

    def month(self) -> Expr:
        """The month, from 1 to 12."""
        return apply("month", self._time)

    def day(self) -> Expr:
        """The day of the month."""
        return apply("day", self._time)

    def hour(self) -> Expr:
        """The hour, from 0 to 23."""
        return apply("hour", self._time)

    def minute(self) -> Expr:
        """The minute, from 0 to 59."""
        return apply("minute", self._time)

    def second(self) -> Expr:
        """The whole seconds, from 0 to 59."""
        return apply("second", self._time)

    def microsecond(self) -> Expr:
        """The microseconds within the second."""
        return apply("microsecond", self._time)

    def weekday(self) -> Expr:
        """The day of the week: Monday is 1 and Sunday 7."""
        return apply("weekday", self._time)

    def day_of_year(self) -> Expr:
        """The day of the year, from 1."""
        return apply("day_of_year", self._time)

    def week(self) -> Expr:
        """The ISO week, from 1 to 53."""
        return apply("week", self._time)

    def iso_year(self) -> Expr:
        """The year that the ISO week belongs to."""
        return apply("iso_year", self._time)

    def month_end(self) -> Expr:
        """The date of the month's last day."""
        return apply("month_end", self._time)

    def date(self) -> Expr:
        """The date, without the time of day."""
        return apply("truncate", self._time, options=("day",)).cast(t.DATE)

    def truncate(self, unit: Unit) -> Expr:
        """The start of the year, month, week (a Monday), day, hour and so on."""
        return apply("truncate", self._time, options=(unit,))

    def add(
        self,
        *,
        years: Count = None,
        months: Count = None,
        weeks: Count = None,
        days: Count = None,
        hours: Count = None,
        minutes: Count = None,
        seconds: Count = None,
        microseconds: Count = None,
    ) -> Expr:
        """A later time, or an earlier for negative counts. Months go first: January 31 plus one is February's last."""
        clock = zip(
            (hours, minutes, seconds), (MICROSECONDS[unit] for unit in ("hour", "minute", "second")), strict=True
        )
        time = self._time
        for function, counts in [
            ("add_months", [(years, 12), (months, 1)]),
            ("add_days", [(weeks, 7), (days, 1)]),
            ("add_microseconds", [*clock, (microseconds, 1)]),
        ]:
            if given := [as_expr(count if size == 1 else count * size) for count, size in counts if count is not None]:
                time = apply(function, time, reduce(add, given))
        return time

    def since(self, other: object, unit: Unit) -> Expr:
        """The whole units from `other` to this time: `col("today").dt.since(col("born"), "year")` is an age."""
        return apply("time_since", self._time, other, options=(unit,))

    def epoch(self, unit: FixedUnit = "second") -> Expr:
        """The units since 1970 began in UTC, rounded down."""
        return apply("to_epoch", self._time, options=(unit,))

    def strftime(self, format: str) -> Expr:
        """As text, in one of Python's formats, such as "%d/%b/%Y"."""
        return apply("format_time", self._time, options=(format,))

    def to_zone(self, zone: str) -> Expr:
        """The timestamp that clocks show at this instant in a zone such as "Europe/Paris"."""
        return apply("to_zone", self._time, options=(zone,))

    def from_zone(self, zone: str) -> Expr:
        """The instant at which the zone's clocks show this timestamp; the first, if they show it twice."""
        return apply("from_zone", self._time, options=(zone,))
