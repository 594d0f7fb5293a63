"""The table and the queries of scripts/clickhouse, on a real server."""

import json
import subprocess

import pytest

from export_logs import HOSTILE, HOSTILE_AS_TEXT, MS, hostile_log, known_log
from harness import (ROOT, free_port, needs, parse_folded, pmcprof, run, running, shares_log,
                     wait_until)
from servers import needs_packages, unpacked
from synthetic import Log

SCRIPTS = ROOT / "scripts" / "clickhouse"
CONFIG = """<yandex>
  <logger><console>1</console><level>warning</level></logger>
  <listen_host>127.0.0.1</listen_host><tcp_port>{port}</tcp_port>
  <path>{folder}/data/</path><tmp_path>{folder}/tmp/</tmp_path>
  <mark_cache_size>5368709120</mark_cache_size><timezone>UTC</timezone>
  <profiles><default/></profiles><quotas><default/></quotas>
  <users><default>
    <password/><networks><ip>127.0.0.1</ip></networks>
    <profile>default</profile><quota>default</quota>
  </default></users>
</yandex>"""

pytestmark = [needs("clickhouse-client"), needs_packages]


class Database:
    def __init__(self, port, folder):
        self.client = ["clickhouse-client", "--host", "127.0.0.1", "--port", port]
        self.folder = folder

    def query(self, text, *flags, **options):
        return run(*self.client, "--query", text, *flags, **options)

    def load(self, *logs):
        self.query("DROP TABLE IF EXISTS profiles")
        run(*self.client, input=(SCRIPTS / "table.sql").read_text())
        self.query("INSERT INTO profiles FORMAT JSONEachRow",
                   input=pmcprof("export", *logs, "--to", "jsonl").stdout)

    def script(self, name, *flags, **chosen):
        for column, value in chosen.items():
            (self.folder / "chosen").write_text(value.replace("\\", "\\\\") + "\n")
            flags += ("--external", "--file", self.folder / "chosen", "--name", "chosen",
                      "--structure", f"{column} String")
        return self.query((SCRIPTS / name).read_text(), *flags).stdout

    def rows(self, name, of_event, **chosen):
        rows = map(json.loads, self.script(name, "--format", "JSONEachRow", **chosen).splitlines())
        return {row["name"]: row for row in rows if row["event"] == of_event}


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("clickhouse"), free_port()
    (folder / "config.xml").write_text(CONFIG.format(port=port, folder=folder))
    program = unpacked("clickhouse-server") / "usr" / "sbin" / "clickhouse-server"
    with running(program, f"--config-file={folder}/config.xml", cwd=folder,
                 stdout=subprocess.DEVNULL) as server:
        database = Database(port, folder)
        wait_until(lambda: server.poll() is not None
                   or database.query("SELECT 1", status=None).returncode == 0, "the server", 60)
        yield database


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fleet")
    odd = Log(host=HOSTILE[4]).add("main outer heavy", 10, MS).add("main spin", 90, MS, seconds=40)
    return [known_log(), odd.write(folder / "odd.pmc")]


def test_top_functions_across_hosts_equal_the_report(database, fleet):
    database.load(*fleet, shares_log())
    rows = database.rows("top_functions.sql", "cpu-clock")
    report = json.loads(pmcprof("report", *fleet, shares_log(), "--json").stdout)["rows"]
    assert int(rows["heavy"]["hosts"]) == 3
    for name in ("main", "heavy", "medium", "light", "walk", "visit", "spin", "copy"):
        mine = [row for row in report if row["name"] == name]
        assert int(rows[name]["self_samples"]) == sum(row["samples"] for row in mine)
        assert rows[name]["self_percent"] == pytest.approx(sum(row["self"] for row in mine),
                                                           abs=0.02)
        assert rows[name]["total_percent"] == pytest.approx(sum(row["total"] for row in mine),
                                                            abs=0.02)


def test_folded_stacks_equal_the_report_before_and_after_a_merge(database, fleet):
    logs = [*fleet, shares_log()]
    database.load(*logs)
    expected = parse_folded(pmcprof("report", *logs, "--format", "folded").stdout)
    assert parse_folded(database.script("folded.sql", event="cpu-clock")) == expected
    database.query("OPTIMIZE TABLE profiles FINAL")
    assert parse_folded(database.script("folded.sql", event="cpu-clock")) == expected


def test_one_host_against_the_rest_finds_its_odd_function(database, fleet):
    database.load(*fleet)
    rows = database.rows("host_against_rest.sql", "cpu-clock", host=HOSTILE[4])
    assert [(name, row["host_percent"], row["rest_percent"]) for name, row in rows.items()][:2] == [
        ("spin", 90, 0), ("heavy", 10, 50)]


def test_hostile_names_stay_text(database):
    database.load(hostile_log())
    event = HOSTILE_AS_TEXT[2] + " clock"
    assert set(database.rows("top_functions.sql", event)) == {"main", *HOSTILE_AS_TEXT}
    assert parse_folded(database.script("folded.sql", event=event)) == parse_folded(
        pmcprof("report", hostile_log(), "--format", "folded").stdout)
