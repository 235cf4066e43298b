"""Count the words in text files."""

import tailrace as tr
from tailrace import col

WORD = r"[\p{L}\p{M}\p{N}]+"


@tr.job
def wordcount(input: str, output: str, pattern: str = WORD) -> tr.Flow:
    """Count the words in text files, most frequent first.

    Args:
        input: Text files: a file, a folder, a glob, or several with commas between.
        output: Where to write `word` and `count`: a file such as counts.tsv, or a folder.
        pattern: The regex that finds the words in a lower-cased line.
    """
    counts = (
        tr.read(input, tr.TextLine())
        .match_rows(col("line").str.lower(), pattern, into="word")
        .group_by("word")
        .agg(count=tr.count())
        .sort(col("count").desc(), "word")
    )
    return tr.Flow(f"Word count: {input} to {output}", counts.write(_counts_at(output)))


@wordcount.after
def chart_top_words(report: tr.Report, output: str) -> None:
    if report.wanted:
        report.chart("Top words", tr.read(_counts_at(output)).sort(col("count").desc()).limit(20), x="word", y="count")


def _counts_at(path: str) -> tr.Tap:
    """Tab-separated, unless the extension asks for another format."""
    if path.endswith((".avro", ".csv", ".jsonl", ".parquet")):
        return tr.Tap(path)
    return tr.Tap(path, tr.Delimited({"word": str, "count": int}, sep="\t", header=True))


if __name__ == "__main__":
    wordcount.main()
