"""The two flows, and what the command line prints after them."""

from importlib.resources import files

import tailrace as tr
from tailrace import col
from tailrace.jobs.sealife.layouts import DIVEBOARD, read_records

RANKING = tr.Avro(files(__package__).joinpath("ranking.avsc").read_text(encoding="utf-8"))
TOP = tr.Delimited({"country": str, "rank": int, "scientificName": str, "counter": int}, sep="\t")
SKIPPED = tr.Delimited({"reason": str, "rows": int}, sep="\t")

WINNERS = 10


@tr.job
def sealife(input: str, dir: str, top: int = 10, encoding: str = "utf-8") -> tr.Cascade:
    """Rank species by their sightings in each country.

    Args:
        input: A Darwin Core Archive or a GBIF simple download, zipped or not, or Diveboard's export.
        dir: The folder for ranking.avro, top.tsv, skipped.tsv and rejected.jsonl.
        top: How many species of each country go in top.tsv.
        encoding: The input's encoding. An archive declares its own.
    """
    if top < 1:
        raise tr.UsageError(f"--top is {top}; give a number from 1")
    records = read_records(input, encoding, trap=f"{dir}/rejected.jsonl")
    records = records.assign(scientificName=col("scientificName").str.strip(), country=col("country").str.strip())
    ranking = rank(records).write(f"{dir}/ranking.avro", RANKING)
    best = (
        ranking.read()
        .select("country", "scientificName", counter=col("counter").cast(int))
        .group_by("country")
        .top(top, by=[col("counter").desc(), "scientificName"], rank="rank")
        .select("country", "rank", "scientificName", "counter")
        .sort("country", "rank")
    )
    return tr.Cascade(
        f"Sea life: {input}",
        tr.Flow("rank", ranking, skipped(records).write(f"{dir}/skipped.tsv", SKIPPED)),
        tr.Flow("top", best.write(f"{dir}/top.tsv", TOP)),
    )


def faults(records: tr.Pipe) -> dict[str, tr.Expr]:
    """Each reason for which a record is not a sighting."""
    absence = (
        {"a record of absence": col("status").str.contains(r"(?i)^\s*absen")} if "status" in records.fields else {}
    )
    return absence | {"no name": col("scientificName") == "", "no country": col("country") == ""}


def rank(records: tr.Pipe) -> tr.Pipe:
    for fault in faults(records).values():
        records = records.filter(~fault)
    sighting = tr.record(**{name: col(name) if name in records.fields else tr.lit("") for name in DIVEBOARD})
    return (
        records.group_by("scientificName", "country")
        .agg(counter=tr.count(), dbRecordList=sighting.collect())
        .sort(*RANKING.order())
    )


def skipped(records: tr.Pipe) -> tr.Pipe:
    reason = tr.coalesce(*(tr.when(fault, text).otherwise(None) for text, fault in faults(records).items()))
    return records.select(reason=reason).drop_nulls().group_by("reason").agg(rows=tr.count()).sort("reason")


@sealife.after
def show(result: tr.Statistics, report: tr.Report, dir: str) -> None:
    flows = [flow.name for flow in result.flows if flow.reason != "not selected"]
    if "rank" in flows:
        for row in tr.read(f"{dir}/skipped.tsv", SKIPPED).rows():
            print(f"Rows left out, with {row['reason']}: {row['rows']:,}")
    if "top" in flows:
        show_winners(report, dir)


def show_winners(report: tr.Report, dir: str) -> None:
    ranked = tr.read(f"{dir}/ranking.avro", RANKING).drop("dbRecordList").sort(*RANKING.order())
    winners = ranked.limit(WINNERS).rows()
    print(f"{'sightings':>9}  species (country)" if winners else "There is no sighting.")
    for row in winners:
        print(f"{row['counter']:>9,}  {row['scientificName']} ({row['country']})")
    report.table("The most sighted", winners)

    leaders = (
        tr.read(f"{dir}/top.tsv", TOP)
        .filter(col("rank") == 1)
        .select(species=tr.concat(col("country"), ": ", col("scientificName")), sightings=col("counter"))
        .sort(col("sightings").desc(), "species")
    )
    report.chart("The top species of each country", leaders, x="species", y="sightings")
