import csv
import gzip
import json
import random
from collections import Counter
from pathlib import Path

import networkx
import pytest

from tailrace.jobs.bacon.formats import read_credits
from tests.commands import succeeds, tailrace

CASTS = """\
Tide (1999)/Bacon, Kevin/Ames, Ann
Fog (2001)/Ames, Ann/Berg, "Bo"/Cruz, Inés
Fog (1950)/Eng, Eli
"""

LIST = """\
CRC: 0x00  File: actors.list

-----------------------------------------------------------------------------
RULES:
1\tA rule that looks like a credit (1999)

Name\t\t\tTitles
----\t\t\t------
Bacon, Kevin (I)\tTide (1999)  [Himself]  <1>
\t\t\t"Reef" (2001) {The Year (1984) Again (#1.2)}  (voice)
\t\t\tno year here
\t\t\tFog (2001/II) (TV) {{SUSPENDED}}\t [Man (2)]

Müller, Jörg\t\tFog (2001/II) (TV)
\t\t\tClass (1984) Reunion (????)  (as Jo (1999))
a name whose tab was lost Alone (2010)
\t\t\tTide (1999)

Berg, Bo\t\tbroken title
\t\t\tFog (2001/I) (TV)

\t\t\tTide (1999)

-----------------------------------------------------------------------------
SUBMITTING UPDATES
Example, An\t\tTide (1999)
"""


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows(name):
    with open(f"out/{name}.tsv", encoding="utf-8", newline="") as file:
        return [tuple(row) for row in csv.reader(file, delimiter="\t")][1:]


def numbers():
    return {actor: int(number) for actor, number in rows("detail")}


def expected_numbers(credits, start):
    graph = networkx.Graph((("actor", actor), ("movie", movie)) for actor, movie in credits)
    distances = networkx.single_source_shortest_path_length(graph, ("actor", start))
    return {name: distance // 2 for (side, name), distance in distances.items() if side == "actor"}


def write_pairs(credits):
    Path("in.tsv").write_text("".join(f"{actor}\t{movie}\n" for actor, movie in credits), encoding="utf-8")


def test_casts_with_a_chain(engine):
    Path("in.txt").write_text(CASTS, encoding="utf-8")
    done = succeeds(f"run bacon in.txt out --format casts --to 'Cruz, Inés' --engine {engine}")
    assert numbers() == {"Bacon, Kevin": 0, "Ames, Ann": 1, 'Berg, "Bo"': 2, "Cruz, Inés": 2}
    assert Path("out/summary.tsv").read_text() == "number\tactors\n0\t1\n1\t1\n2\t2\n\t1\n"
    assert done.out.splitlines() == [
        "Cruz, Inés has the number 2.",
        "  Bacon, Kevin was in Tide (1999) with Ames, Ann",
        "  Ames, Ann was in Fog (2001) with Cruz, Inés",
    ]


@pytest.mark.parametrize(
    ("to", "printed"),
    [("Eng, Eli", "No chain of movies links Bacon, Kevin to Eng, Eli.\n"), ("Bacon, Kevin", "has the number 0.\n")],
)
def test_chains_without_links(to, printed):
    Path("in.txt").write_text(CASTS, encoding="utf-8")
    assert succeeds("run bacon in.txt out --format casts --to", to).out.endswith(printed)


def test_casts_as_people_save_them():
    Path("in.txt").write_bytes(("\ufeff\n" + CASTS.replace("/", " / ").replace("\n", "/\r\n\r\n")).encode())
    succeeds("run bacon in.txt out --format casts")
    assert rows("summary") == [("0", "1"), ("1", "1"), ("2", "2"), ("", "1")]


@pytest.mark.parametrize("seed", range(3))
def test_random_credits_in_which_actors_and_movies_share_names(seed):
    generator = random.Random(seed)
    credits = [(str(generator.randrange(150)), str(generator.randrange(120))) for _ in range(260)]
    write_pairs(credits)
    succeeds("run bacon in.tsv out --actor", credits[0][0])
    assert numbers() == expected_numbers(credits, credits[0][0])
    assert sum(int(count) for _, count in rows("summary")) == len(dict(credits))


def test_pairs_as_people_save_them():
    Path("in.tsv").write_text('Movie\tYear\tActor\nTide\t1999\tBacon, Kevin\n\t\t\n Tide \t1999\t"Ames"\n')
    succeeds("run bacon in.tsv out")
    assert numbers() == {"Bacon, Kevin": 0, '"Ames"': 1}
    assert rows("summary") == [("0", "1"), ("1", "1")]


def test_a_movie_may_be_called_movie_but_half_a_header_is_refused():
    Path("in.tsv").write_text("Kevin Bacon\tMovie\nAnn\tMovie\n")
    succeeds("run bacon in.tsv out")
    assert numbers() == {"Kevin Bacon": 0, "Ann": 1}
    Path("in.tsv").write_text("movie\tactor name\nFog\tKevin Bacon\n")
    assert 'has no column "actor"' in tailrace("run bacon in.tsv out").err


def test_an_exact_name_reads_the_input_once():
    write_pairs([("Bacon, Kevin", "Tide"), ("Ames, Ann", "Tide")])
    done = succeeds("run bacon in.tsv out --stats run.json")
    assert list(json.loads(Path("run.json").read_text())["read"].values()) == [2]
    assert "Taking" not in done.err


PEOPLE = {
    "Bacon, Kevin (I)": 5,
    "Bacon, Kevin (II)": 1,
    "Lee, Ann (I)": 3,
    "Lee, Ann (II)": 2,
    "Simon, Paul": 1,
    "Paul, Simon": 1,
    "Åkerman, Émile": 1,
    "O'Hara, Jo-Ann": 1,
    "Бодров, Сергей": 1,
}


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Kevin Bacon", "Bacon, Kevin (I)"),
        ("bacon kevin", "Bacon, Kevin (I)"),
        ("Kevin Bacon (II)", "Bacon, Kevin (II)"),
        ("Paul Simon", "Simon, Paul"),
        ("emile akerman", "Åkerman, Émile"),
        ("Jo Ann O'Hara", "O'Hara, Jo-Ann"),
        ("сергей бодров", "Бодров, Сергей"),
    ],
)
def test_a_clear_match_is_taken_and_announced(typed, meant):
    write_pairs((actor, movie) for actor, count in PEOPLE.items() for movie in range(count))
    assert f'Taking "{typed}" to mean "{meant}".' in succeeds("run bacon in.tsv out --actor", typed).err
    assert numbers()[meant] == 0


@pytest.mark.parametrize(
    ("option", "typed", "message"),
    [
        ("--actor", "Ann Lee", "any of 2 actors. Name one:\n  Lee, Ann (I)  (3 credits)\n  Lee, Ann (II)  (2 credits)"),
        ("--actor", "Kevn Bakon", "Near names:\n  Bacon, Kevin (I)"),
        ("--actor", "Kevin Bacon (III)", "Near names:\n  Bacon, Kevin (I)"),
        ("--to", "Nobody Atall", 'no actor "Nobody Atall", nor any near name'),
        ("--actor", "[(*", "nor any near name"),
    ],
)
def test_an_unclear_name_lists_candidates_and_writes_nothing(option, typed, message):
    write_pairs((actor, movie) for actor, count in PEOPLE.items() for movie in range(count))
    done = tailrace("run bacon in.tsv out", option, typed)
    assert done.status == 1
    assert message in done.err
    assert not Path("out").exists()


def test_a_broken_line_of_a_list_inherits_nothing(engine):
    Path("actors.list").write_bytes(LIST.replace("\n", "\r\n").encode("latin-1"))
    Path("actresses.list").write_text("\t\t\tOrphan (1990)\nAmes, Ann\tTide (1999)\n")
    credits = read_credits("actors.list, actresses.list", "lists", None, "out").rows(engine=engine)
    assert sorted((row["actor"], row["movie"]) for row in credits) == [
        ("Ames, Ann", "Tide (1999)"),
        ("Bacon, Kevin (I)", '"Reef" (2001) {The Year (1984) Again (#1.2)}'),
        ("Bacon, Kevin (I)", "Fog (2001/II) (TV)"),
        ("Bacon, Kevin (I)", "Tide (1999)"),
        ("Berg, Bo", "Fog (2001/I) (TV)"),
        ("Müller, Jörg", "Class (1984) Reunion (????)"),
        ("Müller, Jörg", "Fog (2001/II) (TV)"),
    ]
    assert len(Path("out/unparsed.jsonl").read_text().splitlines()) == 6


def test_datasets_keep_namesakes_and_remakes_apart(engine):
    tables = {
        "name.basics": "nconst|primaryName nm1|Kevin_Bacon nm2|Ann_Lee nm3|Ann_Lee nm4|Dee_Rector",
        "title.basics": r'tconst|primaryTitle|startYear tt1|"Fog|\N tt2|"Fog|\N',
        "title.principals": "tconst|nconst|category tt1|nm1|actor tt1|nm2|actress tt1|nm4|director tt1|nm9|actor "
        "tt2|nm3|actress",
    }
    for name, text in tables.items():
        Path(f"{name}.tsv").write_text(text.translate(str.maketrans(" |_", "\n\t ")))
    done = succeeds(f"run bacon . out --format datasets --to nm2 --engine {engine}")
    assert numbers() == {"Kevin Bacon (nm1)": 0, "Ann Lee (nm2)": 1, "? (nm9)": 1}
    assert rows("summary")[-1] == ("", "1")
    assert 'was in "Fog (tt1) with Ann Lee (nm2)' in done.out


def test_the_published_histogram(data, engine):
    succeeds(f"run bacon --format casts --engine {engine}", data / "imdb/algs4/movies.txt.gz", "out")
    histogram = [1, 1324, 70717, 40862, 1591, 125]
    assert rows("summary") == [*((str(number), str(count)) for number, count in enumerate(histogram)), ("", "621")]
    assert Counter(numbers().values()) == dict(enumerate(histogram))


@pytest.mark.parametrize(
    ("file", "encoding", "credits", "actors", "unparsed", "sample"),
    [
        ("legacy-2009/actors.list.gz", "utf-8", 27950, 18395, 0, ("Bacon, Kevin", "Woodsman, The (2004)")),
        ("legacy-2009/actresses.list.gz", "utf-8", 260, 54, 0, ("Aabø, Ingrid Bergan", "Dårlig kjemi (2007)")),
        ("legacy-latin1/actors-fragment.list", None, 4163, 570, 1, ("Crook, Gareth", "Day2 (2006)")),
        ("legacy-footer/small_actor_data.txt", None, 160, 7, 0, ("Bacon, Kevin", "American Empire (2011)")),
    ],
)
def test_real_lists(data, file, encoding, credits, actors, unparsed, sample):
    found = [
        (row["actor"], row["movie"]) for row in read_credits(str(data / "imdb" / file), "lists", encoding, "o").rows()
    ]
    assert (len(found), len(dict(found))) == (credits, actors)
    assert sample in found
    assert sum(len(trap.read_text().splitlines()) for trap in Path().glob("o/*.jsonl")) == unparsed
    succeeds(
        f"run bacon --format lists --encoding {encoding or 'latin-1'}",
        data / "imdb" / file,
        "out",
        "--actor",
        sample[0],
    )
    assert numbers() == expected_numbers(found, sample[0])


def test_real_datasets(data):
    with gzip.open(data / "imdb/modern/title.principals.tsv.gz", "rt", encoding="utf-8") as file:
        principals = [line.split("\t") for line in file]
    credits = [(row[2], row[0]) for row in principals if row[3] in ("actor", "actress")]
    assert len(credits) == 2723 + 2104
    [(busiest, _)] = Counter(actor for actor, _ in credits).most_common(1)
    succeeds("run bacon --format datasets", data / "imdb/modern", "out", "--actor", busiest)
    by_id = {actor.rpartition("(")[2].rstrip(")"): number for actor, number in numbers().items()}
    assert by_id == expected_numbers(credits, busiest)
    assert sum(int(count) for _, count in rows("summary")) == len(dict(credits))
    # His one credit in this slice is as himself, which is not acting.
    assert 'no actor "Bacon, Kevin"' in tailrace("run bacon --format datasets", data / "imdb/modern", "out").err
