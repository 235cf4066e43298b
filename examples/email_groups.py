import tailrace as tr
from tailrace import col


@tr.job
def email_groups(edges: str, output: str) -> tr.Flow:
    """Find the groups in a list of who wrote to whom, and the three hubs of each."""
    graph = tr.Graph(tr.read(edges, tr.Delimited({"src": int, "dst": int}, sep=" ", header=False)))
    people = graph.louvain().join(graph.pagerank(), on="id").select("community", "id", "rank")
    groups = people.group_by("community").agg(size=tr.count()).sort(col("size").desc(), "community")
    hubs = people.group_by("community").top(3, by=col("rank").desc(), rank="place").sort("community", "place")
    return tr.Flow("E-mail groups", groups.write(f"{output}/groups.csv"), hubs.write(f"{output}/hubs.csv"))


if __name__ == "__main__":
    email_groups.main()
