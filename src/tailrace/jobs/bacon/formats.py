"""Four layouts of who was in what, each read into the fields `actor` and `movie`."""

from typing import Literal

import tailrace as tr
from tailrace import col

Format = Literal["pairs", "casts", "lists", "datasets"]

# A title ends with its year, then maybe its kind and its episode. Notes, a role and a billing may follow.
TITLE = (
    r"^[^\t]*\t+([^\t]+? \((?:[0-9]{4}|\?{4})(?:/[IVXLC]+)?\)(?: \((?:TV|V|VG|mini)\))?(?: \{[^{\t][^\t]*?\})?)"
    r"(?: \{\{SUSPENDED\}\})?(?: *$| *\t|  | [\[<(])"
)
HEADINGS = r"^----\s+------\s*$"  # under "Name" and "Titles", where the header ends
RULE = r"^-{20,}\s*$"  # after the headings, it starts the footer


def read_credits(input: str, format: Format, encoding: str | None, dir: str) -> tr.Pipe:
    if format == "lists":
        return lists(input, encoding or "latin-1", trap=f"{dir}/unparsed.jsonl")
    return {"pairs": pairs, "casts": casts, "datasets": datasets}[format](input, encoding or "utf-8")


def pairs(input: str, encoding: str) -> tr.Pipe:
    """A line for each credit: actor TAB movie. A header that spells those two names is not a credit."""
    scheme = tr.Delimited({"actor": str, "movie": str}, sep="\t", quote=None, strip=True, encoding=encoding)
    return tr.read(input, scheme)


def casts(input: str, encoding: str) -> tr.Pipe:
    """A line for each movie: movie/actor/actor..."""
    return (
        tr.read(input, tr.TextLine(encoding=encoding))
        .select(movie=col("line").str.split("/", limit=2).list.get(0), actor=col("line").str.split("/"))
        .explode("actor", position="place")
        .select("place", actor=col("actor").str.strip(), movie=col("movie").str.strip())
        .filter((col("place") > 0) & (col("actor") != ""))
        .select("actor", "movie")
    )


def lists(input: str, encoding: str, trap: str) -> tr.Pipe:
    """IMDb's old lists: a block for each actor, whose first line alone has the name, between a header and a footer."""
    line = col("line")
    lines = tr.read(input, tr.TextLine(encoding=encoding), path_field="file")
    # Any line that is not an indented title starts a block, so an actor never takes the titles under a broken name.
    starts_block = ~line.str.contains(r"^\t+ *\S")
    name = line.str.split(r"\t", limit=2).list.get(0).str.strip()
    actor = tr.when(starts_block, tr.when(line.str.contains(r"\t"), name).otherwise(""))
    return (
        without_header_and_footer(lines)
        .assign(actor=actor.last_value(skip_nulls=True).over("file", order_by="offset"))
        .filter(line.str.strip() != "")
        .assign(movie=line.str.groups(TITLE).list.get(0).or_null())
        .trap(trap)
        .check(col("movie").is_not_null() & (col("actor") != ""), "a credit needs an actor, and a title with its year")
        .trap(None)
        .select("actor", "movie")
    )


def without_header_and_footer(lines: tr.Pipe) -> tr.Pipe:
    """A slice of a list may lack either."""
    line, offset = col("line"), col("offset")
    headings = tr.when(line.str.contains(HEADINGS), offset).min().over("file")
    footer = tr.when(line.str.contains(RULE), offset).min().over("file")
    return lines.filter(offset > headings.fill_null(-1)).filter((offset < footer).fill_null(True))


def datasets(folder: str, encoding: str) -> tr.Pipe:
    """IMDb's current files. Ids stay in the names, as in "Kevin Bacon (nm0000102)", to keep namesakes apart."""

    def table(name: str, *fields: str) -> tr.Pipe:
        scheme = tr.Delimited(dict.fromkeys(fields, str), sep="\t", quote=None, null="\\N", encoding=encoding)
        return tr.read(f"{folder}/{name}.tsv*", scheme)

    def bracketed(field: str) -> tr.Expr:
        return tr.concat(" (", col(field), ")")

    return (
        table("title.principals", "tconst", "nconst", "category")
        .filter(col("category").is_in(["actor", "actress"]))
        .join(table("name.basics", "nconst", "primaryName"), on="nconst", how="left")
        .join(table("title.basics", "tconst", "primaryTitle", "startYear"), on="tconst", how="left")
        .select(
            actor=tr.concat(col("primaryName").fill_null("?"), bracketed("nconst")),
            movie=tr.concat(
                col("primaryTitle").fill_null("?"), bracketed("startYear").fill_null(""), bracketed("tconst")
            ),
        )
    )
