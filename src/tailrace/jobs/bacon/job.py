"""The flow, and what the command line does before and after it."""

import tempfile

import tailrace as tr
from tailrace import col
from tailrace.jobs.bacon.formats import Format, read_credits
from tailrace.jobs.bacon.names import find_actors

SUMMARY = tr.Delimited({"number": int, "actors": int}, sep="\t")
CHAIN = tr.Delimited({"step": int, "name": str}, sep="\t")


@tr.job
def bacon(
    input: str,
    dir: str,
    actor: str = "Bacon, Kevin",
    to: str | None = None,
    format: Format = "pairs",
    encoding: str | None = None,
) -> tr.Flow:
    """Give every actor a Bacon number: the fewest movies that link them to one actor.

    Args:
        input: The credits: a file, folder or glob, or several with commas between them.
        dir: The folder for detail.tsv (actor, number) and summary.tsv (number, actors).
        actor: Who has the number 0. "Kevin Bacon" finds "Bacon, Kevin (I)" if that is the clear match.
        to: Also print the chain of movies and actors that leads to this actor.
        format: pairs is actor TAB movie; casts is movie/actor/actor...; lists is IMDb's old actors.list and
            actresses.list; datasets is a folder of IMDb's title.principals, name.basics and title.basics.
        encoding: The input's encoding; by default Latin-1 for lists, and UTF-8 for the others.
    """
    credits = read_credits(input, format, encoding, dir)
    graph = tr.Graph(credits, src="actor", dst="movie", directed=False, bipartite=True)
    # From one actor to the next is two edges, with a movie between them.
    numbers = (
        graph.distances(actor, keep_unreached=True)
        .filter(col("side") == "actor")
        .select(actor=col("id"), number=col("distance") // 2)
    )
    summary = numbers.group_by("number").agg(actors=tr.count()).sort(col("number").is_null(), "number")
    sinks = [
        numbers.filter(col("number").is_not_null()).write(f"{dir}/detail.tsv"),
        summary.write(f"{dir}/summary.tsv", SUMMARY),
    ]
    if to is not None:
        path = graph.distances(actor, to=to, path=True, keep_unreached=True).explode("path", position="step")
        sinks.append(path.select("step", name=col("path")).sort("step").write(f"{dir}/chain.tsv", CHAIN))
    return tr.Flow(f"Bacon numbers: {input}", *sinks)


@bacon.retry(tr.UnknownVertex)
def match_names(input: str, actor: str, to: str | None, format: Format, encoding: str | None) -> dict[str, str | None]:
    """Searching the names takes a pass over the input, so it waits until a name as typed has proved absent."""
    with tempfile.TemporaryDirectory() as scratch:  # for the search's trap, so that a wrong name changes no output
        credits = read_credits(input, format, encoding, f"file://{scratch}")
        found = find_actors(credits, [actor] if to is None else [actor, to])
    return {"actor": found[actor], "to": to and found[to]}


@bacon.after
def show(report: tr.Report, dir: str, actor: str, to: str | None) -> None:
    histogram = [
        {"number": "unreachable" if row["number"] is None else str(row["number"]), "actors": row["actors"]}
        for row in tr.read(f"{dir}/summary.tsv", SUMMARY).rows()
    ]
    report.chart(f"Actors by their distance from {actor}", histogram, x="number", y="actors")
    if to is None:
        print(f"{'number':>11}  {'actors':>9}")
        for row in histogram:
            print(f"{row['number']:>11}  {row['actors']:>9,}")
    else:
        show_chain(report, [row["name"] for row in tr.read(f"{dir}/chain.tsv", CHAIN).sort("step").rows()], actor, to)


def show_chain(report: tr.Report, chain: list[str], actor: str, to: str) -> None:
    if not chain:
        print(f"No chain of movies links {actor} to {to}.")
        return
    links = [{"actor": chain[at], "was in": chain[at + 1], "with": chain[at + 2]} for at in range(0, len(chain) - 1, 2)]
    print(f"{to} has the number {len(links)}.")
    for link in links:
        print(f"  {link['actor']} was in {link['was in']} with {link['with']}")
    report.table(f"From {actor} to {to}", links)
