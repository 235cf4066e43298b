import random
import re
from pathlib import Path

import pytest

from tailrace.settings import HIDDEN, KEYS, Settings
from tests.commands import succeeds, tailrace


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def in_effect(options):
    return dict(re.findall(r"^(.*?)=(.*?) +# ", succeeds(f"settings {options}").out, re.MULTILINE))


def hadoop_xml(name, *properties):
    body = "".join(
        f"<property><name>{key}</name><value>{value}</value>{'<final>true</final>' * len(final)}</property>"
        for key, value, *final in properties
    )
    Path(name).write_text(f'<?xml version="1.0"?>\n<configuration>{body}</configuration>')


def test_later_beats_earlier_and_definitions_beat_files():
    hadoop_xml("one.xml", ("a", 1), ("b", 1), ("c", 1))
    Path("two.toml").write_text("b = 2\nc = 2")
    settings = in_effect("-D c=3 -conf one.xml -conf two.toml -Dd=4 -D d=5 '-De=x = y' -Df=")
    assert [settings[key] for key in "abcdef"] == ["1", "2", "3", "5", "x = y", ""]


def test_final_holds_against_files_but_not_against_definitions():
    hadoop_xml("site.xml", ("a", 1, "final"), ("b", 1, "final"))
    hadoop_xml("mine.xml", ("a", 2))
    options = "-conf site.xml -conf mine.xml -D b=3"
    assert (in_effect(options)["a"], in_effect(options)["b"]) == ("1", "3")
    assert "mine.xml: a is final in site.xml" in succeeds(f"settings {options}").err


def test_variables_take_the_last_value_or_the_environments(monkeypatch):
    monkeypatch.setenv("STAGE", "live")
    monkeypatch.setenv("EMPTY", "")
    hadoop_xml(
        "site.xml",
        ("out", "${base}/${env.STAGE}"),
        ("base", "/old"),
        ("defaults", "${env.EMPTY:-a}|${env.EMPTY-b}|${env.UNSET_HERE-c}|${unknown}"),
    )
    settings = in_effect("-conf site.xml -D base=/new")
    assert (settings["out"], settings["defaults"]) == ("/new/live", "a||c|${unknown}")


def test_xml_includes_and_attributes():
    Path("conf").mkdir()
    hadoop_xml("conf/part.xml", ("a", "\n  1\n"))
    Path("conf/site.xml").write_text(
        '<configuration xmlns:xi="http://www.w3.org/2001/XInclude"><xi:include href="part.xml"/>'
        '<xi:include href="absent.xml"><xi:fallback><property name="b" value="2"/></xi:fallback></xi:include>'
        "</configuration>"
    )
    settings = in_effect("-conf conf/site.xml")
    assert (settings["a"], settings["b"]) == ("1", "2")


def test_toml_tables_lists_and_booleans():
    Path("run.toml").write_text('\ufeff[tailrace]\nmemory = "2GB"\n[spark.sql]\nansi = true\n[my]\ndays = [1, 2]')
    settings = in_effect("-conf run.toml")
    assert (settings["tailrace.memory"], settings["spark.sql.ansi"], settings["my.days"]) == ("2GB", "true", "1,2")


def test_spark_properties():
    Path("spark-defaults.conf").write_bytes(
        b"# a comment \\\r\n  ! another\r\n\r\nspark.master   spark://host:7077 \r\na=1\r\nb : x=y\r\n"
        b"c one, \\\r\n    two\r\nd\\ e=caf\\u00e9\\\\\r\nempty\r\n"
    )
    settings = in_effect("-conf spark-defaults.conf")
    assert {key: value for key, value in settings.items() if key not in KEYS} == {
        "spark.master": "spark://host:7077",
        "a": "1",
        "b": "x=y",
        "c": "one, two",
        "d e": "café\\",
        "empty": "",
    }


def test_generic_options_become_settings(tmp_path):
    for name in ("stop.txt", "model.zip", "lib.jar"):
        Path(name).touch()
    settings = in_effect("-fs hdfs://nn:8020 -jt rm:8032 -files stop.txt#words -archives model.zip -libjars lib.jar")
    assert settings.items() >= {
        ("fs.defaultFS", "hdfs://nn:8020"),
        ("yarn.resourcemanager.address", "rm:8032"),
        ("spark.master", "yarn"),
        ("tailrace.engine", "spark"),
        ("tailrace.files", f"{tmp_path}/stop.txt#words"),
        ("tailrace.archives", f"{tmp_path}/model.zip"),
        ("spark.jars", f"{tmp_path}/lib.jar"),
    }


def test_spark_submit_and_a_connect_address_imply_spark(monkeypatch):
    assert in_effect("")["tailrace.engine"] == "local"
    assert in_effect("-D spark.remote=sc://host")["tailrace.engine"] == "spark"
    monkeypatch.setenv("PYSPARK_GATEWAY_PORT", "1")
    assert in_effect("")["tailrace.engine"] == "spark"
    assert in_effect("--engine local")["tailrace.engine"] == "local"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-D tailrace.memroy=1GB", 'Did you mean "tailrace.memory"?'),
        ("-D tailrace.memory=lots", "write a size such as"),
        ("-D tailrace.threads=0", "a whole number from 1"),
        ("--engine sprak", 'Did you mean "spark"?'),
        ("-D key", "-D takes key=value"),
        ("-D a=${b} -D b=${a}", "refers to itself: a -> b -> a"),
        ("-conf absent.xml", "cannot read absent.xml: No such file"),
        ("-conf broken.xml", "cannot read broken.xml: no element found: line 1"),
        ("-conf other.xml", "starts with <project>"),
        ("-conf loop.xml", "includes itself"),
        ("-conf broken.toml", "cannot read broken.toml"),
        ("-conf xml.txt", "not a properties file"),
        ("-jt spark://host:7077", "-D spark.master=ADDRESS"),
        ("-libjars broken.xml", "-libjars needs --engine spark"),
        ("-files absent.txt", "absent.txt does not exist"),
        ("-files broken.xml#a,other.xml#a", 'two side files are called "a"'),
        ("-files broken.xml#../a", "needs a plain name"),
        ("-conf doubling.toml", "is longer than"),
    ],
)
def test_a_wrong_setting_is_wrong_usage(options, message):
    files = {
        "broken.xml": "<configuration>",
        "other.xml": "<project/>",
        "loop.xml": '<configuration><include xmlns="http://www.w3.org/2001/XInclude" href="loop.xml"/></configuration>',
        "broken.toml": "a =",
        "xml.txt": "<configuration/>",
        "doubling.toml": "v0 = 'x'\n" + "".join(f"v{n + 1} = '{f'${{v{n}}}' * 10}'\n" for n in range(12)),
    }
    for name, text in files.items():
        Path(name).write_text(text)
    done = tailrace(f"settings {options}")
    assert (done.status, done.out) == (2, "")
    assert message in done.err


@pytest.mark.parametrize(
    "key",
    [
        "fs.s3a.secret.key",
        "fs.s3a.access.key",
        "fs.s3a.session.token",
        "fs.s3a.encryption.key",
        "fs.azure.account.key.store.blob.core.windows.net",
        "spark.executorEnv.AWS_SECRET_ACCESS_KEY",
        "javax.jdo.option.ConnectionPassword",
        "db_pass",
        "apiKey",
    ],
)
def test_secrets_are_hidden_also_where_they_are_copied(key):
    shown = succeeds(f"settings -D {key}=hunter2 -D copy=a${{{key}}}b").out
    assert "hunter2" not in shown
    assert f"copy=a{HIDDEN}b" in shown


def test_secrets_inside_addresses_are_hidden_and_plain_values_are_not():
    plain = {"join.key": "user_id", "tokenizer": "words", "passes": "1000", "spark.credentials.enabled": "true"}
    settings = Settings({"db": "pg://ann:hunter2@host/db", "spark.remote": "sc://host/;token=abcdef;x=1", **plain})
    hidden = {"db": f"pg://ann:{HIDDEN}@host/db", "spark.remote": f"sc://host/;token={HIDDEN};x=1"}
    assert settings.shown() == hidden | plain
    assert "hunter2" not in repr(settings)


def test_a_secret_is_hidden_when_quoted_or_cut_short():
    generator = random.Random(1)
    for _ in range(200):
        secret = "".join(generator.choices("abcXYZ019+/=.*$", k=generator.randint(12, 40)))
        redact = Settings({"password": secret}).redact
        assert redact(f"got {secret!r} here") == f"got '{HIDDEN}' here"
        assert secret[:8] not in redact(f"got '{secret[:10]}...")


def test_the_manual_lists_every_key():
    manual = (Path(__file__).parents[2] / "docs" / "command-line.md").read_text(encoding="utf-8")
    assert [key for key, meaning in KEYS.items() if f"| `{key}` | {meaning} |" not in manual] == []
