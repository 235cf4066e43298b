"""Wikipedia's clickstream as a graph: which titles are best connected, and which belong together."""

from functools import partial
from typing import Literal

import tailrace as tr
from tailrace import col

BEST = 10
LARGEST_COMPONENTS = 3

# Titles hold bare quotes, so nothing is quoted. Headers, which the dumps had until 2017, are recognised by name.
layout = partial(tr.Delimited, sep="\t", quote=None, strip=True)
DUMP = layout({"prev": str, "curr": str, "type": str, "n": int})
DUMP_OF_2015 = layout({"prev_title": str, "curr_title": str, "type": str, "n": int})

TYPES = 'SELECT lower(type) AS type, count(*) AS "rows", sum(n) AS clicks FROM clicks GROUP BY 1 ORDER BY 3 DESC, 1'

SUMMARIES: dict[str, tuple[str, dict[str, type]]] = {
    "types": ("Rows and clicks by type", {"type": str, "rows": int, "clicks": int}),
    "top_titles": ("Best-connected titles, over all rows", {"title": str, "degree": int}),
    "top_link_titles": ("Best-connected titles, over links", {"title": str, "link_degree": int}),
    "components": ("Largest components of the link graph", {"component": str, "size": int}),
    "component_sizes": ("Components of up to 10^size_class titles", {"size_class": int, "components": int}),
    "community_sizes": ("Communities of up to 10^size_class titles", {"size_class": int, "communities": int}),
    "communities": (
        "Largest communities of the largest component",
        {"community": str, "size": int, "settled": bool, "rank": int, "title": str, "link_degree": int},
    ),
}


@tr.job
def clickstream(
    input: str,
    dir: str,
    communities: Literal["propagation", "louvain"] = "propagation",
    rounds: int = 10,
    weights: bool = True,
) -> tr.Flow:
    """Find the best-connected titles of a Wikipedia clickstream, and the components and communities of its links.

    Args:
        input: A dump as Wikimedia publishes it, gzipped or not, or a folder or glob of several.
        dir: The folder for articles.parquet, types.tsv and the other summaries.
        communities: How to find communities: label propagation is quicker, and Louvain finds better ones.
        rounds: The most rounds of label propagation, or of each level of Louvain.
        weights: Whether a link counts by its clicks.
    """
    clicks = read_clicks(input)
    everything = tr.Graph(clicks, src="prev", dst="curr", weight="n" if weights else None, directed=False)
    links = everything.filter_edges(col("type").str.lower() == "link")
    articles = (
        everything.unweighted()
        .degrees()
        .join(links.unweighted().degrees().rename({"degree": "link_degree"}), on="id")
        .join(links.components(), on="id")
        .join(links.louvain(rounds) if communities == "louvain" else links.label_propagation(rounds), on="id")
        .rename({"id": "title"})
    )
    summaries = {"types": tr.sql(TYPES, clicks=clicks), **summarise(articles)}
    return tr.Flow(
        f"Clickstream: {input}",
        articles.drop("settled").write(f"{dir}/articles.parquet"),
        *(summary.write(table(dir, name)) for name, summary in summaries.items()),
    )


def read_clicks(input: str) -> tr.Pipe:
    first_line = tr.read(input, layout(header=True)).fields
    if "prev_title" in map(str.lower, first_line):
        return tr.read(input, DUMP_OF_2015).rename({"prev_title": "prev", "curr_title": "curr"})
    return tr.read(input, DUMP)


def summarise(articles: tr.Pipe) -> dict[str, tr.Pipe]:
    components = articles.group_by("component").agg(size=tr.count())
    communities = articles.group_by("component", "community", "settled").agg(size=tr.count())
    in_largest = communities.join(first(components, 1, "size"), on="component", how="semi")
    members = articles.select("community", "title", "link_degree").join(first(in_largest, BEST, "size"), on="community")
    return {
        "top_titles": first(articles.select("title", "degree"), BEST, "degree"),
        "top_link_titles": first(articles.select("title", "link_degree"), BEST, "link_degree"),
        "components": first(components, LARGEST_COMPONENTS, "size"),
        "component_sizes": size_classes(components, "components"),
        "community_sizes": size_classes(communities, "communities"),
        "communities": members.group_by("community")
        .top(BEST, by=[col("link_degree").desc(), "title"], rank="rank")
        .sort(col("size").desc(), "community", "rank")
        .select("community", "size", "settled", "rank", "title", "link_degree"),
    }


def first(rows: tr.Pipe, n: int, by: str) -> tr.Pipe:
    """The rows with the most of something. Ties go by the other fields, in order."""
    return rows.sort(col(by).desc()).limit(n)


def size_classes(groups: tr.Pipe, name: str) -> tr.Pipe:
    # This is ceil(log10(size)) in whole numbers, so that no engine can round 1000 into the next class.
    size_class = tr.when(col("size") > 1, (col("size") - 1).cast(str).str.len()).otherwise(0)
    return groups.select(size_class=size_class).group_by("size_class").agg(**{name: tr.count()}).sort("size_class")


def table(dir: str, name: str) -> tr.Tap:
    return tr.Tap(f"{dir}/{name}.tsv", tr.Delimited(SUMMARIES[name][1], sep="\t"))


@clickstream.after
def show(report: tr.Report, dir: str) -> None:
    rows = {name: tr.read(table(dir, name)).rows() for name in SUMMARIES}
    for name, (heading, fields) in SUMMARIES.items():
        print(f"\n{heading}")
        if name == "communities":
            print_communities(rows[name])
        else:
            print_table([tuple(fields), *(tuple(row.values()) for row in rows[name])])
        report.table(heading, rows[name])
    report.chart("Clicks by type", rows["types"], x="type", y="clicks")
    articles = tr.read(f"{dir}/articles.parquet")
    spreads = {
        "Titles by degree": articles.select(size=col("degree")),
        "Components by size": articles.group_by("component").agg(size=tr.count()),
        "Communities by size": articles.group_by("community").agg(size=tr.count()),
    }
    for title, sizes in spreads.items():
        counts = sizes.group_by("size").agg(count=tr.count()).sort("size")
        report.chart(title, counts, x="size", y="count", kind="scatter", log=True)


def print_table(rows: list[tuple[object, ...]]) -> None:
    cells = [[f"{value:,}" if isinstance(value, int) else str(value) for value in row] for row in rows]
    name_width, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    for name, *numbers in cells:
        print(" ", name.ljust(name_width), *map(str.rjust, numbers, widths, strict=True), sep="  ")


def print_communities(members: list[dict[str, object]]) -> None:
    for head in (member for member in members if member["rank"] == 1):
        titles = (str(member["title"]) for member in members if member["community"] == head["community"])
        print(f"   {head['size']:,} titles: {', '.join(titles)}")
    if not all(member["settled"] for member in members):
        print("   Some labels were still moving when the rounds ran out.")
