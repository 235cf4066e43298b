import tailrace as tr
from tailrace import col

LOG = r'^(\S+) \S+ \S+ \[([^\]]+)\] "\S+ (\S+)[^"]*" (\d{3}) '


@tr.job
def weblog(log: str, output: str, idle_minutes: int = 30) -> tr.Flow:
    """Find the sessions and the top pages in a web server's log."""
    hits = (
        tr.read(log, tr.TextLine())
        .trap(f"{output}/bad.jsonl")
        .parse("line", LOG, into={"ip": str, "time": str, "page": str, "status": int})
        .assign(time=col("time").str.to_datetime("%d/%b/%Y:%H:%M:%S %z"))
        .trap(None)
    )
    idle = col("time").dt.since(col("time").lag().over("ip", order_by="time"), "second")
    starts = (idle > idle_minutes * 60).fill_null(True)
    visits = hits.group_by("ip", session=starts.sum().over("ip", order_by="time"))
    sessions = visits.agg(start=col("time").min(), hits=tr.count()).sort("ip", "session")
    pages = hits.filter("status < 400").group_by("page").agg(hits=tr.count()).sort(col("hits").desc()).limit(10)
    return tr.Flow("Web log", sessions.write(f"{output}/sessions.csv"), pages.write(f"{output}/pages.csv"))


if __name__ == "__main__":
    weblog.main()
