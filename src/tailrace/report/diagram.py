"""Boxes and arrows, and their spellings in DOT and Mermaid. Every label stays text, whatever it holds."""

import html
import os
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

# Fill and outline by kind of box.
COLOURS = {
    "source": ("#e3f1fb", "#3d83b8"),
    "step": ("#ffffff", "#7a8591"),
    "sink": ("#e4f5e6", "#3f8f4f"),
    "trap": ("#fdeeea", "#c0583f"),
    "code": ("#fdf3d8", "#b58a1b"),
}

_WIDTH, _MOST_LINES = 44, 4
_FONT = "DejaVu Sans,Verdana,sans-serif"  # alike in width, so a picture laid out with one looks right in the other


@dataclass
class Box:
    id: str
    kind: str  # a key of COLOURS
    title: str
    detail: str = ""


@dataclass
class Arrow:
    start: str
    end: str
    lines: Sequence[str] = ()
    dashed: bool = False


@dataclass
class Group:
    """A frame round boxes and other groups. A whole diagram is one too, and holds the arrows."""

    title: str
    members: list[Box | Group] = field(default_factory=list)
    arrows: list[Arrow] = field(default_factory=list)


class _Spelling:
    def __init__(self, redact: Callable[[str], str]) -> None:
        self._redact = redact
        self.groups = 0

    def lines(self, text: str) -> list[str]:
        """Printable lines that fit a box. Secrets go first, as one that was cut in two would not be found."""
        printable = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in self._redact(text))
        return textwrap.wrap(printable, _WIDTH, max_lines=_MOST_LINES, placeholder=" ...", break_on_hyphens=False)


class _Dot(_Spelling):
    def label(self, texts: Sequence[str], *, bold_first: bool = False) -> str:
        rows = []
        for index, text in enumerate(texts):
            for line in self.lines(text):
                safe = html.escape(line).replace("\\", "\\\\")  # Graphviz expands \N and \G
                rows.append(f"<b>{safe}</b>" if bold_first and not index else safe)
        return f"<{'<br/>'.join(rows)}>" if rows else '""'

    def members(self, group: Group) -> Iterator[str]:
        for member in group.members:
            if isinstance(member, Box):
                fill, outline = COLOURS[member.kind]
                label = self.label((member.title, member.detail), bold_first=True)
                yield f'{member.id} [label={label}, fillcolor="{fill}", color="{outline}"];'
            else:
                self.groups += 1
                yield f"subgraph cluster_{self.groups} {{"
                yield f'  label={self.label([member.title])}; labeljust=l; fontsize=11; style="rounded,filled";'
                yield '  color="#b9c1ca"; fillcolor="#8090a014"; fontcolor="#4b5561";'
                yield from (f"  {line}" for line in self.members(member))
                yield "}"


def as_dot(diagram: Group, redact: Callable[[str], str]) -> str:
    dot = _Dot(redact)
    lines = [
        f"label={dot.label([diagram.title], bold_first=True)}; labelloc=t;",
        f'graph [fontname="{_FONT}", fontsize=13, ranksep=0.25, nodesep=0.35, pad=0.15];',
        f'node [fontname="{_FONT}", fontsize=11, shape=box, style="rounded,filled", height=0.35];',
        f'edge [fontname="{_FONT}", fontsize=9, color="#7a8591", fontcolor="#4b5561", arrowsize=0.7];',
        *dot.members(diagram),
    ]
    for arrow in diagram.arrows:
        label = dot.label(arrow.lines)
        if arrow.lines:  # a table's padding keeps the text off the line
            label = f'<<table border="0" cellpadding="2"><tr><td balign="left">{label[1:-1]}</td></tr></table>>'
        lines.append(f"{arrow.start} -> {arrow.end} [label={label}{', style=dashed' * arrow.dashed}];")
    return "digraph tailrace {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


class _Mermaid(_Spelling):
    def label(self, *texts: str) -> str:
        lines = (line for text in texts for line in self.lines(text))
        safe = (re.sub(r"[^\w ,.=/()+-]|(?<![^\W_])_|_(?![^\W_])", lambda c: f"#{ord(c[0])};", line) for line in lines)
        return f'"{"<br/>".join(safe) or " "}"'

    def members(self, group: Group) -> Iterator[str]:
        for member in group.members:
            if isinstance(member, Box):
                yield f"{member.id}({self.label(member.title, member.detail)}):::{member.kind}"
            else:
                self.groups += 1
                yield f"subgraph group{self.groups} [{self.label(member.title)}]"
                yield from (f"  {line}" for line in self.members(member))
                yield "end"


def as_mermaid(diagram: Group, redact: Callable[[str], str]) -> str:
    mermaid = _Mermaid(redact)
    lines = list(mermaid.members(diagram))
    for arrow in diagram.arrows:
        label = f"|{mermaid.label(*arrow.lines)}|" if arrow.lines else ""
        lines.append(f"{arrow.start} {'-.->' if arrow.dashed else '-->'}{label} {arrow.end}")
    lines += [f"classDef {kind} fill:{fill},stroke:{outline},color:#000" for kind, (fill, outline) in COLOURS.items()]
    return "flowchart TD\n" + "".join(f"  {line}\n" for line in lines)


def laid_out(dot: str, format: str) -> bytes:
    """A picture, made by the Graphviz that PyGraphviz carries."""
    import pygraphviz

    resolution = "-Gdpi=144" if format == "png" else ""
    with _no_font_warnings():
        picture: bytes = pygraphviz.AGraph(string=dot).draw(format=format, prog="dot", args=resolution)
    return picture


@contextmanager
def _no_font_warnings() -> Iterator[None]:
    """The wheel's Fontconfig is older than most systems' font settings, and says so on standard error."""
    kept = os.dup(2)
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
