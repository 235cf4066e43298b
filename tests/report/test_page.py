import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest

import tailrace as tr
from tailrace.report.charts import figure
from tests.commands import succeeds, tailrace

MARKUP = """</title></style><script>document.write('ran')</script><img src=x>"' &amp;"""

JOB = """
import tailrace as tr
from tailrace import col

def count(row):
    tr.count_up(tr.current_settings()["text"])
    return row

@tr.job
def awkward(fail: bool = False):
    text = tr.current_settings()["text"]
    rows = tr.table([{text: "1", "n": 1}, {text: text, "n": 2}])
    parsed = rows.map(count, rows.fields).trap(None if fail else "bad.jsonl").cast(**{text: int}).write("a.parquet")
    return tr.Cascade(text, tr.Flow(text, parsed), tr.Flow("copy", parsed.read().write("b.parquet")))

@awkward.after
def show(report):
    text = tr.current_settings()["text"]
    report.table(text, [{text: text}])
    report.chart(text, [{text: text, "n": 3}], x=text, y="n")
    report.chart(text, [{text: 1, "n": 10}, {text: 100, "n": 1}], x=text, y="n", kind="scatter", log=True)
"""


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.texts.append((self.lasttag, data))

    @property
    def text(self):
        return " ".join(data for tag, data in self.texts if tag != "style")


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("job.py").write_text(JOB)


def in_chromium(path):
    """The page as a browser has built it. Its policy is taken out, so that escaping alone has to keep values text."""
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    page, count = re.subn(r'<meta http-equiv="Content-Security-Policy"[^>]*>', "", path.read_text(encoding="utf-8"))
    assert count == 1
    path.write_text(page, encoding="utf-8")
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    words = ["chromium", "--headless", "--no-sandbox", f"--user-data-dir={path.parent}/profile", *offline]
    done = subprocess.run([*words, "--dump-dom", path.as_uri()], capture_output=True, check=True, timeout=120)
    return Page(done.stdout.decode())


def test_markup_in_names_and_values_stays_text_in_a_browser(tmp_path):
    succeeds("run job.py --report run.html -D", f"text={MARKUP}")
    page = in_chromium(tmp_path / "run.html")
    assert not page.tags & {"script", "img", "link", "a"}
    assert not page.attributes & {"src", "href"}
    assert {tag for tag, text in page.texts if text == MARKUP} >= {"title", "h1", "figcaption", "th", "td", "text"}
    assert {"svg", "circle", "path"} <= page.tags


def test_the_page_accounts_for_the_run():
    succeeds("run job.py --report run.html -D text=seen")
    text = Page(Path("run.html").read_text()).text
    for part in ("Succeeded", "Flow: seen", "wrote 1 a.parquet", "Steps", "counter count seen 2", "bad.jsonl: 1 of 1"):
        assert part in text
    succeeds("run job.py --report run.html -D text=seen")
    assert "Skipped : up to date" in Page(Path("run.html").read_text()).text


def test_the_page_of_a_failed_run():
    done = tailrace("run job.py --fail --report run.html -D", f"text={MARKUP}")
    page = Page(Path("run.html").read_text())
    assert done.status == 1
    assert ("pre", done.err.rpartition("error: ")[2].strip()) in page.texts
    assert "Not started" in page.text
    assert "script" not in page.tags


def test_the_page_of_a_job_that_cannot_be_built():
    assert tailrace("run job.py --report run.html").status == 1
    assert "KeyError: 'text'" in Page(Path("run.html").read_text()).text


@pytest.mark.parametrize(
    ("job", "input", "shown"),
    [
        ("wordcount", "text/sherlock_holmes.txt", "the 5,810"),
        ("bacon --format casts", "imdb/algs4/movies.txt.gz", "2 70,717"),
        ("sealife", "gbif/simple-0011066-2020.zip", "NL: Vaccinium macrocarpum 1,803"),
        ("clickstream", "clickstream/clickstream-enwiki-2018-10-abridged.tsv.gz", "Janet_Jackson"),
    ],
)
def test_each_bundled_job_charts_its_results(data, job, input, shown):
    succeeds(f"run {job} --report run.html", data / input, "out")
    [results] = re.findall(r'<section id="results">.*?</section>', Path("run.html").read_text(), re.DOTALL)
    assert 'class="bar"' in results
    assert shown in Page(results).text


def chart(rows, **options):
    report = tr.Report()
    report.chart("chart", rows, x="x", y="y", **options)
    return figure(report.extras[0])


def test_bars_are_in_proportion():
    bars = chart([{"x": "a", "y": 8}, {"x": "b", "y": 2}, {"x": "c", "y": None}]).iter("span")
    assert [bar.get("style") for bar in bars] == ["width:100.0%", "width:25.0%", "width:0.0%"]


def test_powers_of_ten_are_evenly_spaced_on_log_axes():
    drawn = chart([{"x": x, "y": 1} for x in (0, 1, 10, 100)], kind="scatter", log=True)
    first, second, third = (float(point.get("cx")) for point in drawn.iter("circle"))
    assert second - first == third - second > 0
    assert "1 of the rows cannot be placed" in "".join(drawn.itertext())


@pytest.mark.parametrize("values", [[0], [5, 5], [-3, 0.001], [float("nan"), 1], [1e-9, 1e18]])
@pytest.mark.parametrize("log", [False, True])
def test_points_lie_inside_the_plot(values, log):
    points = list(chart([{"x": value, "y": value} for value in values], kind="scatter", log=log).iter("circle"))
    assert len(points) == sum(value > 0 if log else value == value for value in values)
    assert all(0 < float(point.get("cx")) < 640 and 0 < float(point.get("cy")) < 340 for point in points)


def test_a_chart_names_what_is_wrong():
    with pytest.raises(tr.TailraceError, match='no field "y"'):
        chart([{"x": 1, "z": 1}])
    with pytest.raises(tr.TailraceError, match='"y" must be a number'):
        chart([{"x": 1, "y": "1"}])


def test_a_pipe_is_run_only_for_a_page_that_is_wanted():
    absent = tr.read("absent.csv", tr.Delimited({"x": int}))
    tr.Report(wanted=False).table("rows", absent)
    with pytest.raises(tr.TailraceError, match=r"absent\.csv"):
        tr.Report().table("rows", absent)
