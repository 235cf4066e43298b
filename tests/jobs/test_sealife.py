import csv
import gzip
import json
import zipfile

import fastavro
import pytest

from tailrace.jobs.sealife.layouts import DIVEBOARD
from tests.commands import succeeds, tailrace

SEEN = [("Mola mola", "Spain")] * 3 + [
    ("Octopus", "Spain"),
    ("Éel", "Spain"),
    ("Octopus", "Egypt"),
    ("Octopus", "Egypt"),
]
RANKED = [(3, "Mola mola", "Spain"), (2, "Octopus", "Egypt"), (1, "Octopus", "Spain"), (1, "Éel", "Spain")]


def dive(number, name, country):
    values = {field: f"{field} {number}" for field in DIVEBOARD} | {"scientificName": name, "country": country}
    return values | {"locality": '"North reef, 6" deep', "waterBody": ""}


def cells(values):
    by_position = {DIVEBOARD[field]: value for field, value in values.items()}
    return [by_position.get(position, "other") for position in range(49)]


def ranking(folder):
    with open(folder / "ranking.avro", "rb") as file:
        return list(fastavro.reader(file))


def counts(folder):
    return [(row["counter"], row["scientificName"], row["country"]) for row in ranking(folder)]


def lines(path):
    return [line.split("\t") for line in path.read_text(encoding="utf-8").splitlines()]


def test_diveboards_export(tmp_path, engine):
    dives = [dive(number, *seen) for number, seen in enumerate([*SEEN, ("", "Spain"), ("", ""), ("Cod", "")])]
    (tmp_path / "in.tsv").write_text("cut\toff\n" + "".join("\t".join(cells(one)) + "\n" for one in dives), "utf-8")
    done = succeeds(
        f"run sealife --top 2 --engine {engine} --report",
        tmp_path / "report.html",
        tmp_path / "in.tsv",
        tmp_path / "out",
    )

    assert counts(tmp_path / "out") == RANKED
    assert ranking(tmp_path / "out")[0]["dbRecordList"] == dives[:3]
    assert lines(tmp_path / "out/top.tsv") == [
        ["country", "rank", "scientificName", "counter"],
        ["Egypt", "1", "Octopus", "2"],
        ["Spain", "1", "Mola mola", "3"],
        ["Spain", "2", "Octopus", "1"],
    ]
    assert lines(tmp_path / "out/skipped.tsv")[1:] == [["no country", "1"], ["no name", "2"]]
    assert json.loads((tmp_path / "out/rejected.jsonl").read_text())["raw"] == "cut\toff"
    assert "with no name: 2" in done.out
    assert "3  Mola mola (Spain)" in done.out
    assert "Egypt: Octopus" in (tmp_path / "report.html").read_text("utf-8")

    with open(tmp_path / "out/ranking.avro", "rb") as file:
        schema = json.loads(fastavro.reader(file).metadata["avro.schema"])
    sighting = schema["fields"][3]["type"]["items"]
    assert (schema["name"], schema["fields"][0]["order"], sighting["name"]) == (
        "ResultRecord",
        "descending",
        "DiveBoardRecord",
    )
    assert {field["name"] for field in sighting["fields"] if field.get("order") != "ignore"} == {
        "scientificName",
        "country",
    }


DARWIN_HEADER = {"diverName": "recordedBy", "diverProfileUrl": "references", "latitude": "decimalLatitude"}


@pytest.mark.parametrize(
    "header",
    [None, {name: name for name in DIVEBOARD}, {name: DARWIN_HEADER.get(name, name).upper() for name in DIVEBOARD}],
)
@pytest.mark.parametrize(("sep", "encoding"), [("\t", "utf-8-sig"), (";", "cp1252"), (",", "utf-16")])
def test_an_export_as_a_spreadsheet_saves_it(tmp_path, header, sep, encoding):
    dives = [dive(number, *seen) for number, seen in enumerate(SEEN)]
    with open(tmp_path / "in.txt", "w", encoding=encoding, newline="") as file:
        above = [["My dives"], [], cells(header)] if header else []
        csv.writer(file, delimiter=sep).writerows([*above, *map(cells, dives)])
    succeeds(
        f"run sealife --only rank --encoding {encoding.removesuffix('-sig')}", tmp_path / "in.txt", tmp_path / "out"
    )
    assert counts(tmp_path / "out") == RANKED
    assert ranking(tmp_path / "out")[0]["dbRecordList"] == dives[:3]
    assert {path.name for path in (tmp_path / "out").glob("[!._]*")} == {"ranking.avro", "skipped.tsv"}


def test_a_simple_download(tmp_path):
    rows = [
        "gbifID\tscientificName\tspecies\tcountry\tcountryCode\toccurrenceStatus\tlocality",
        '1\tMola mola (L.)\tMola mola\tNamibia\tNA\tPRESENT\t"Old" pier',
        '2\tMola mola\tMola mola\tNamibia\tNA\t\t"North reef',
        "3\tMola mola\tMola mola\tNamibia\tNA\tABSENT\t",
        "4\tMola\t\tNamibia\tNA\tabsent\t",
        "5\tMola\t\tNamibia\tNA\tpresent\t",
    ]
    (tmp_path / "in.csv.gz").write_bytes(gzip.compress("\n".join(rows).encode()))
    succeeds("run sealife", tmp_path / "in.csv.gz", tmp_path / "out")
    assert counts(tmp_path / "out") == [(2, "Mola mola", "NA")]
    seen = [(row["id"], row["locality"], row["url"]) for row in ranking(tmp_path / "out")[0]["dbRecordList"]]
    assert seen == [("1", '"Old" pier', ""), ("2", '"North reef', "")]
    assert lines(tmp_path / "out/skipped.tsv")[1:] == [["a record of absence", "2"], ["no name", "1"]]


def table(tag, kind, locations, columns, attributes=""):
    files = "".join(f"<location>{location}</location>" for location in locations)
    return f'<{tag} rowType="http://rs.tdwg.org/dwc/terms/{kind}" {attributes}><files>{files}</files>{columns}</{tag}>'


def field(term, attributes):
    return f'<field term="http://rs.tdwg.org/dwc/terms/{term}" {attributes}/>'


def archive(path, tables, **members):
    with zipfile.ZipFile(path, "w") as zipped:
        zipped.writestr("meta.xml", f'<archive xmlns="http://rs.tdwg.org/dwc/text/">{tables}</archive>')
        for name, text in members.items():
            zipped.writestr(name, text.encode("latin-1"))
    return path


@pytest.mark.parametrize("zipped", [True, False])
def test_an_archive_is_read_as_its_descriptor_says(tmp_path, zipped):
    columns = (
        '<id index="1"/>'
        + field("scientificName", 'index="0" default="Unknown"')
        + field("countryCode", 'default="NO"')
    )
    syntax = 'encoding="ISO-8859-1" fieldsTerminatedBy="|" fieldsEnclosedBy="\'" ignoreHeaderLines="2"'
    core = table("core", "Occurrence", ["a", "b"], columns, syntax)
    path = archive(tmp_path / "in.zip", core, a="x|y\nx|y\n'É|el'|1\n|2\n", b="x|y\nx|y\n'É|el'|3\n", verbatim="no|4\n")
    if not zipped:
        zipfile.ZipFile(path).extractall(path := tmp_path / "in")
    succeeds("run sealife", path, tmp_path / "out")
    assert counts(tmp_path / "out") == [(2, "É|el", "NO"), (1, "Unknown", "NO")]
    assert [row["id"] for row in ranking(tmp_path / "out")[0]["dbRecordList"]] == ["1", "3"]


def test_occurrences_take_their_country_from_their_events(tmp_path):
    events = table("core", "Event", ["events"], '<id index="0"/>' + field("country", 'index="1"'))
    seen = table("extension", "Occurrence", ["seen"], '<coreid index="0"/>' + field("scientificName", 'index="1"'))
    path = archive(
        tmp_path / "in.zip", events + seen, events="e1,Chile\ne2,Peru\n", seen="e1,Cod\ne1,Cod\ne2,Cod\ne9,Cod\n"
    )
    succeeds("run sealife", path, tmp_path / "out")
    assert counts(tmp_path / "out") == [(2, "Cod", "Chile"), (1, "Cod", "Peru")]
    assert lines(tmp_path / "out/skipped.tsv")[1:] == [["no country", "1"]]


BOTH = field("scientificName", 'index="0"') + field("country", 'index="1"')


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ("<core>", "cannot follow"),
        (table("core", "Taxon", ["a"], BOTH), "describes no occurrences"),
        (table("core", "Occurrence", ["a"], field("scientificName", 'index="0"')), "a countryCode or country column"),
        (table("core", "Occurrence", ["../secret.csv"], BOTH), "files inside the archive"),
        (table("core", "Occurrence", ["gone"], BOTH), 'no member "gone"'),
    ],
    ids=range(5),
)
def test_a_wrong_archive_is_explained(tmp_path, tables, message):
    done = tailrace("run sealife", archive(tmp_path / "in.zip", tables, a="Cod,Peru\n"), tmp_path / "out")
    assert (done.status, message in done.err) == (1, True), done.err


def test_padded_names_and_a_separator_after_the_last_cell(tmp_path):
    dives = [dive(1, " Cod ", "Peru\xa0"), dive(2, "Cod", "Peru"), dive(3, " ", "Peru")]
    (tmp_path / "in.tsv").write_text("".join("\t".join([*cells(one), "\n"]) for one in dives), "utf-8")
    succeeds("run sealife --only rank", tmp_path / "in.tsv", tmp_path / "out")
    assert counts(tmp_path / "out") == [(2, "Cod", "Peru")]
    assert lines(tmp_path / "out/skipped.tsv")[1:] == [["no name", "1"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fish,land\nCod,Peru\n", "neither the 49 columns"),
        ("species" + ",other" * 48 + "\nCod" + ",1" * 48, "countryCode or country"),
        ("", "is empty"),
    ],
    ids=range(3),
)
def test_another_layout_is_explained(tmp_path, text, message):
    (tmp_path / "in.csv").write_text(text)
    done = tailrace("run sealife", tmp_path / "in.csv", tmp_path / "out")
    assert (done.status, message in done.err, (tmp_path / "out").exists()) == (1, True, False)


@pytest.mark.parametrize(
    ("name", "pairs", "sightings", "known"),
    [
        ("dwca-bees-2014", 42, 326 - 144, [(27, "Bombus rufocinctus", "US"), (15, "Bombus ephippiatus", "MX")]),
        (
            "dwca-spearfish-2019",
            18,
            653 - 30,
            [(n, "Tetrapturus angustirostris", c) for n, c in [(491, "AU"), (69, "NZ"), (14, "TF"), (11, "US")]],
        ),
        (
            "simple-0011066-2020",
            28,
            4463,
            [
                (1803, "Vaccinium macrocarpum", "NL"),
                (1386, "Helichrysum luteoalbum", "NL"),
                (503, "Zostera noltii", "NL"),
            ],
        ),
        ("dwca-pontaurus-ipt", 516, 1534, [(30, "noch unbestimmt !!!", "TR"), (24, "Poa bulbosa agg. L.", "TR")]),
    ],
)
def test_real_downloads(data, tmp_path, engine, name, pairs, sightings, known):
    succeeds(f"run sealife --engine {engine} --only rank", data / "gbif" / f"{name}.zip", tmp_path)
    found = counts(tmp_path)
    assert (len(found), sum(count for count, _, _ in found), found[0]) == (pairs, sightings, known[0])
    assert set(known) <= set(found)
    assert found == sorted(found, key=lambda row: (-row[0], row[1].encode(), row[2]))
    assert all(len(row["dbRecordList"]) == row["counter"] for row in ranking(tmp_path))
    assert not (tmp_path / "rejected.jsonl").exists()
