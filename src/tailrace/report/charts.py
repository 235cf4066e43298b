"""Tables and charts as page elements. They need no script, and the serialiser keeps every value text."""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any
from xml.etree.ElementTree import Element

from tailrace.report.extras import Extra

_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 640, 340, 80, 30, 14, 46
_NOT_AN_AMOUNT = re.compile(r"[Yy]ear|(^|_)(id|code|key)$|Id$")


def tag(name: str, /, *children: Element | str | None, **attributes: object) -> Element:
    """An element. `class_` and `text_anchor` stand for `class` and `text-anchor`."""
    element = Element(name, {key.rstrip("_").replace("_", "-"): str(value) for key, value in attributes.items()})
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif child and len(element):
            element[-1].tail = (element[-1].tail or "") + child
        elif child:
            element.text = (element.text or "") + child
    return element


def table(rows: Sequence[Mapping[str, Any]]) -> Element:
    names = list(dict.fromkeys(name for row in rows for name in row))
    styles = {name: "number" if any(_is_number(row.get(name)) for row in rows) else "text" for name in names}
    head = tag("tr", *(tag("th", str(name), class_=styles[name]) for name in names))
    body = (tag("tr", *(tag("td", _cell(row, name), class_=styles[name]) for name in names)) for row in rows)
    return tag("div", tag("table", tag("thead", head), tag("tbody", *body)), class_="scrolls")


def figure(extra: Extra) -> Element:
    if not extra.rows:
        content = tag("p", "No rows.", class_="note")
    elif extra.kind == "table":
        content = table(extra.rows)
    else:
        content = _bars(extra) if extra.kind == "bar" else _points(extra)
    note = tag("p", f"Only the first {len(extra.rows):,} rows are shown.", class_="note") if extra.cut_short else None
    return tag("figure", tag("figcaption", extra.title), content, note, class_=f"of-{extra.kind}s")


def bar(share: float) -> Element:
    return tag("span", class_="bar", style=f"width:{100 * share:.1f}%")


def _bars(extra: Extra) -> Element:
    values = [_finite(row[extra.y]) or 0.0 for row in extra.rows]
    lengths = [math.log10(1 + abs(value)) if extra.log else abs(value) for value in values]
    longest = max(lengths) or 1
    head = tag("tr", tag("th", extra.x), tag("th", extra.y, class_="number"), tag("th", "log scale" * extra.log))
    body = (
        tag(
            "tr",
            tag("td", _cell(row, extra.x)),
            tag("td", _cell(row, extra.y), class_="number"),
            tag("td", bar(length / longest), class_="track negative" if value < 0 else "track"),
        )
        for row, value, length in zip(extra.rows, values, lengths, strict=True)
    )
    return tag("table", tag("thead", head), tag("tbody", *body), class_="bars")


class _Axis:
    """Round ticks that span some values, and where each value falls between two ends."""

    def __init__(self, values: Iterable[float], log: bool, start: int, end: int) -> None:
        self._log, self._start, self._end = log, start, end
        scaled = [self._scaled(value) for value in values]
        low, high = min(scaled), max(scaled)
        rough = (high - low or abs(high) or 1) / 7
        power = 10.0 ** math.floor(math.log10(rough))
        step = math.ceil(rough) if log else next(power * size for size in (1, 2, 5, 10) if power * size >= rough)
        first = math.floor(low / step)
        marks = [index * step for index in range(first, max(math.ceil(high / step), first + 1) + 1)]
        self._low, self._high = marks[0], marks[-1]
        self.ticks = [10.0**mark if log else mark for mark in marks]

    def place(self, value: float) -> float:
        share = (self._scaled(value) - self._low) / (self._high - self._low)
        return round(self._start + share * (self._end - self._start), 1)

    def _scaled(self, value: float) -> float:
        return math.log10(value) if self._log else value


def _points(extra: Extra) -> Element:
    pairs = ((_finite(row[extra.x]), _finite(row[extra.y])) for row in extra.rows)
    points = [(x, y) for x, y in pairs if x is not None and y is not None and (not extra.log or min(x, y) > 0)]
    left_out = len(extra.rows) - len(points)
    note = tag("p", f"{left_out:,} of the rows cannot be placed on these axes.", class_="note") if left_out else None
    return tag("div", _plot(extra, points) if points else None, note)


def _plot(extra: Extra, points: Sequence[tuple[float, float]]) -> Element:
    right, bottom = _WIDTH - _RIGHT, _HEIGHT - _BOTTOM
    across = _Axis((x for x, _ in points), extra.log, _LEFT, right)
    up = _Axis((y for _, y in points), extra.log, bottom, _TOP)
    plot = tag("svg", viewBox=f"0 0 {_WIDTH} {_HEIGHT}", class_="plot")
    for tick in across.ticks:
        plot.append(tag("line", x1=across.place(tick), x2=across.place(tick), y1=_TOP, y2=bottom))
        plot.append(tag("text", f"{tick:,.10g}", x=across.place(tick), y=bottom + 16, text_anchor="middle"))
    for tick in up.ticks:
        plot.append(tag("line", x1=_LEFT, x2=right, y1=up.place(tick), y2=up.place(tick)))
        plot.append(tag("text", f"{tick:,.10g}", x=_LEFT - 8, y=up.place(tick) + 4, text_anchor="end"))
    plot.append(tag("text", extra.x, x=(_LEFT + right) / 2, y=_HEIGHT - 8, text_anchor="middle"))
    plot.append(
        tag("text", extra.y, transform=f"translate(12 {(_TOP + bottom) / 2}) rotate(-90)", text_anchor="middle")
    )
    for x, y in points:
        hint = tag("title", f"{extra.x} {x:,.10g}, {extra.y} {y:,.10g}")
        plot.append(tag("circle", hint, cx=across.place(x), cy=up.place(y), r=4))
    return plot


def _finite(value: Any) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def _cell(row: Mapping[str, Any], name: str) -> str | Element:
    match value := row.get(name):
        case Element():
            return value
        case None:
            return ""
        case int() if _is_number(value):
            return str(value) if _NOT_AN_AMOUNT.search(str(name)) else f"{value:,}"
        case float():
            return f"{value:,.6g}" if abs(value) < 1e6 else f"{value:,.0f}"
        case list() if all(isinstance(item, str) for item in value):
            return ", ".join(value)
        case list() | dict():
            return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)
