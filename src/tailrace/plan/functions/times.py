"""Dates, timestamps and instants, in the years 1 to 9999. An instant is read on the clock of UTC."""

import calendar
import datetime as dt
from collections.abc import Callable
from typing import Any

from tailrace.errors import PlanError, suggestion
from tailrace.plan import types as t
from tailrace.plan.expressions import Call
from tailrace.plan.functions.signatures import TIME, takes
from tailrace.plan.functions.spelling import clamped, one_of, require_text
from tailrace.plan.functions.table import Failure, Function, Site
from tailrace.plan.types import Type

MICROSECONDS = {
    "week": 604_800_000_000,
    "day": 86_400_000_000,
    "hour": 3_600_000_000,
    "minute": 60_000_000,
    "second": 1_000_000,
    "millisecond": 1_000,
    "microsecond": 1,
}
MONTHS = {"year": 12, "quarter": 3, "month": 1}
_UNITS = [*MONTHS, *MICROSECONDS]
_FIRST, _END = -62_135_596_800_000_000, 253_402_300_800_000_000  # of the years, in microseconds from 1970
_BEYOND_DAYS, _BEYOND_MONTHS = 4_000_000, 130_000  # any longer step leaves the years just as surely
_LEAVES_YEARS = "the result leaves the years 1 to 9999"


def within_years(site: Site, time: str, kind: Type) -> str:
    time = site.share(time)
    first, last = (
        site.constant(bound.date() if kind == t.DATE else bound.replace(tzinfo=dt.UTC if kind == t.INSTANT else None))
        for bound in (dt.datetime.min, dt.datetime.max)
    )
    return f"CASE WHEN {time} >= {first} AND {time} <= {last} THEN {time} END"


def epoch_microseconds(site: Site, time: str, kind: Type) -> str:
    return f"unix_micros({site.cast(time, kind, t.INSTANT)})" if site.spark else f"epoch_us({time})"


def from_microseconds(site: Site, count: str, kind: Type) -> str:
    count = site.share(count)
    count = f"CASE WHEN {count} >= {_FIRST} AND {count} < {_END} THEN {count} END"
    if site.spark:
        return site.cast(f"timestamp_micros({count})", t.INSTANT, kind)
    return site.cast(f"make_timestamp({count})", t.TIMESTAMP, kind)


def _clock(site: Site, position: int = 0) -> str:
    return site.cast(site[position], site.types[position], t.TIMESTAMP)


def _day(site: Site) -> str:
    return site.cast(site[0], site.types[0], t.DATE)


def _part(name: str, meaning: str, of: Callable[[Site], str], duckdb: str = "", spark: str = "") -> Function:
    def spell(site: Site) -> str:
        template = (spark if site.spark else duckdb) or name + "({})"
        return f"CAST({template.format(of(site))} AS BIGINT)"

    return Function(name, takes(TIME, gives=t.INT64), f"t.dt.{name}()", meaning, spell)


def _add_days(site: Site) -> str:
    days, kind = clamped(site, 1, -_BEYOND_DAYS, _BEYOND_DAYS), site.types[0]
    if kind == t.DATE:
        return within_years(site, f"{site[0]} + {days}", kind)
    later = f"{epoch_microseconds(site, site[0], kind)} + CAST({days} AS BIGINT) * {MICROSECONDS['day']}"
    return from_microseconds(site, later, kind)


def _add_microseconds(site: Site) -> str:
    start = epoch_microseconds(site, site[0], site.types[0])
    return from_microseconds(site, site.apply("add", (start, t.INT64), (site[1], t.INT64)), site.call.type)


def _add_months(site: Site) -> str:
    months = clamped(site, 1, -_BEYOND_MONTHS, _BEYOND_MONTHS)
    step = f"make_ym_interval(0, {months})" if site.spark else f"to_months({months})"
    return site.cast(within_years(site, f"{_clock(site)} + {step}", t.TIMESTAMP), t.TIMESTAMP, site.call.type)


def _months_later(time: Any, months: int) -> object:
    year, month = divmod(time.year * 12 + time.month - 1 + months, 12)
    return time.replace(year=year, month=month + 1, day=min(time.day, calendar.monthrange(year, month + 1)[1]))


def _since(site: Site) -> str:
    unit, kind = site.options[0], site.types[0]
    if unit in MICROSECONDS:
        later, earlier = (epoch_microseconds(site, time, kind) for time in site.arguments)
        difference, size = f"({later} - {earlier})", MICROSECONDS[unit]
    else:
        # Months, then the time within the month, as the digits of one number.
        month = 32 * MICROSECONDS["day"]
        later, earlier = (
            f"(CAST(year({time}) * 12 + month({time}) AS BIGINT) * {month}"
            f" + {epoch_microseconds(site, time, t.TIMESTAMP)}"
            f" - {epoch_microseconds(site, _truncated(site, time, 'month'), t.TIMESTAMP)})"
            for time in (_clock(site, 0), _clock(site, 1))
        )
        difference, size = f"({later} - {earlier})", month * MONTHS[unit]
    return f"{difference} {'div' if site.spark else '//'} {size}"


def _truncated(site: Site, clock: str, unit: str) -> str:
    return f"CAST(date_trunc('{unit}', {clock}) AS {site.type_name(t.TIMESTAMP)})"


def _make_date(site: Site) -> str:
    year, month, day = (clamped(site, position, 0, 10_000) for position in range(3))
    if site.spark:
        made = f"CAST(try_make_timestamp_ntz({year}, {month}, {day}, 0, 0, 0) AS DATE)"
    else:
        # DuckDB's `try` is slow on rows that fail.
        first = site.share(f"make_date({year}, CASE WHEN {month} BETWEEN 1 AND 12 THEN {month} END, 1)")
        exists = f"{day} >= 1 AND ({day} <= 28 OR {day} <= day(last_day({first})))"
        made = f"CASE WHEN {exists} THEN {first} + ({day} - 1) END"
    return within_years(site, made, t.DATE)


def _to_epoch(site: Site) -> str:
    count, size = site.share(epoch_microseconds(site, site[0], site.types[0])), MICROSECONDS[site.options[0]]
    return f"{count} {'div' if site.spark else '//'} {size} - CAST({count} % {size} < 0 AS BIGINT)"


def _from_epoch(site: Site) -> str:
    kind = site.types[0]
    count = site.apply("multiply", (site[0], kind), (site.constant(MICROSECONDS[site.options[0]], kind), kind))
    if kind == t.FLOAT64:
        count = site.cast(site.apply("round", (count, kind), options=(0,)), kind, t.INT64)
    return from_microseconds(site, count, t.INSTANT)


def _check_zone(call: Call) -> None:
    from zoneinfo import available_timezones

    require_text("a time zone", zone := call.options[0])
    known = {name for name in available_timezones() if "/" in name} | {"UTC"}
    if zone not in known:
        raise PlanError(f'no time zone "{zone}".{suggestion(str(zone), known)} Give a name such as "Europe/Paris"')


def _offset_at(site: Site, microseconds: str) -> str:
    """How far the zone's clocks are ahead of UTC at an instant."""
    zone, at = site.constant(site.options[0]), site.share(microseconds)
    if site.spark:
        return site.share(f"unix_micros(from_utc_timestamp(timestamp_micros({at}), {zone})) - {at}")
    return site.share(f"epoch_us(timezone({zone}, make_timestamptz({at}))) - {at}")


def _to_zone(site: Site) -> str:
    instant = site.share(epoch_microseconds(site, site[0], t.INSTANT))
    return from_microseconds(site, f"{instant} + {_offset_at(site, instant)}", t.TIMESTAMP)


def _from_zone(site: Site) -> str:
    # The engines settle a repeated hour differently, so only their conversions from UTC are used.
    clock, day = site.share(epoch_microseconds(site, site[0], t.TIMESTAMP)), MICROSECONDS["day"]
    before, after = _offset_at(site, f"{clock} - {day}"), _offset_at(site, f"{clock} + {day}")
    near = site.share(f"CASE WHEN {before} <> {after} THEN {clock} END")  # elsewhere, two look-ups are spared
    held_before, held_after = (f"{_offset_at(site, f'{near} - {offset}')} = {offset}" for offset in (before, after))
    offset = f"CASE WHEN {held_after} AND NOT {held_before} THEN {after} ELSE {before} END"
    return from_microseconds(site, f"{clock} - {offset}", t.INSTANT)


def _out_of_years(reason: str) -> Failure:
    return Failure(_LEAVES_YEARS, f"{reason} is outside the years 1 to 9999")


_STEP = takes(TIME, t.INT64, gives=TIME)

ROWS = [
    _part("year", "The year.", _day),
    _part("quarter", "From 1 to 4.", _day),
    _part("month", "From 1 to 12.", _day),
    _part("day", "The day of the month.", _day),
    _part("hour", "From 0 to 23.", _clock),
    _part("minute", "From 0 to 59.", _clock),
    _part("second", "Whole seconds, from 0 to 59.", _clock),
    _part("microsecond", "Within the second.", _clock, "microsecond({}) % 1000000", "date_format({}, 'SSSSSS')"),
    _part("weekday", "Monday is 1 and Sunday 7.", _day, "isodow({})", "weekday({}) + 1"),
    _part("day_of_year", "From 1 to 366.", _day, "dayofyear({})", "dayofyear({})"),
    _part("week", "The ISO week, from 1 to 53.", _day, "weekofyear({})", "weekofyear({})"),
    _part("iso_year", "The year that the ISO week belongs to.", _day, "isoyear({})", "extract(YEAROFWEEK FROM {})"),
    Function(
        "add_days",
        _STEP,
        "t.dt.add(days=n)",
        "Also `weeks=`, and `t + datetime.timedelta(days=n)`.",
        _add_days,
        fails=_out_of_years("{0} plus {1} days"),
        fold=lambda time, days: time + dt.timedelta(days=days),
    ),
    Function(
        "add_months",
        _STEP,
        "t.dt.add(months=n)",
        "Also `years=`. A day that the month lacks becomes its last.",
        _add_months,
        fails=_out_of_years("{0} plus {1} months"),
        fold=_months_later,
    ),
    Function(
        "add_microseconds",
        takes(TIME, t.INT64, gives=lambda kinds, _: t.TIMESTAMP if kinds[0] == t.DATE else kinds[0]),
        "t.dt.add(seconds=n)",
        "Also `hours=`, `minutes=` and `microseconds=`. A date becomes a timestamp.",
        _add_microseconds,
        fails=_out_of_years("{0} plus {1} microseconds"),
    ),
    Function(
        "time_since",
        takes(TIME, TIME, gives=t.INT64),
        "t.dt.since(other, unit)",
        "Whole units from `other` to `t`, rounded toward zero. For two dates, `t - other` counts days.",
        _since,
        check=one_of("unit", _UNITS),
    ),
    Function(
        "truncate",
        takes(TIME, gives=TIME),
        "t.dt.truncate(unit)",
        "The start of the unit. A week starts on Monday.",
        lambda site: site.cast(_truncated(site, _clock(site), site.options[0]), t.TIMESTAMP, site.call.type),
        check=one_of("unit", _UNITS),
    ),
    Function(
        "month_end",
        takes(TIME, gives=t.DATE),
        "t.dt.month_end()",
        "The last day of the month.",
        lambda site: f"last_day({_day(site)})",
    ),
    Function(
        "make_date",
        takes(t.INT64, t.INT64, t.INT64, gives=t.DATE),
        "tr.date(year, month, day)",
        "A date from its parts.",
        _make_date,
        fails=Failure("there is no such date", "there is no date {0}-{1}-{2}"),
    ),
    Function(
        "to_epoch",
        takes(TIME, gives=t.INT64),
        "t.dt.epoch(unit)",
        "Units since 1970 began in UTC, rounded down.",
        _to_epoch,
        check=one_of("unit", MICROSECONDS),
    ),
    *(
        Function(
            "from_epoch",
            takes(kind, gives=t.INSTANT),
            "tr.from_epoch(n, unit)",
            "The instant that many units after 1970 began.",
            _from_epoch,
            fails=_out_of_years("the epoch time {0}"),
            check=one_of("unit", MICROSECONDS),
        )
        for kind in (t.INT64, t.FLOAT64)
    ),
    Function(
        "to_zone",
        takes(t.INSTANT, gives=t.TIMESTAMP),
        "t.dt.to_zone(zone)",
        "What the clocks of a zone show at an instant.",
        _to_zone,
        fails=_out_of_years("the local time of {0}"),
        check=_check_zone,
    ),
    Function(
        "from_zone",
        takes(t.TIMESTAMP, gives=t.INSTANT),
        "t.dt.from_zone(zone)",
        "When the clocks of a zone show a time. A repeated or skipped time takes the offset before the change.",
        _from_zone,
        fails=_out_of_years("the instant of {0}"),
        check=_check_zone,
    ),
]
