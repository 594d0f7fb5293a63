"""--event-tables: the layouts of Intel, Arm and perf, and their damage."""

import json
import re

import pytest

from harness import SHARED
from machines import Machine, needs_x86

VENDORS = SHARED / "vendor-tables"
needs_tables = pytest.mark.skipif(not VENDORS.exists(), reason="needs ../shared/vendor-tables")


def encodings(machine, names, *flags, pmu="cpu"):
    """(config, config1) of each name, as it reaches the kernel."""
    found = []
    for first in range(0, len(names), 200):
        machine.forget()
        machine.pmcprof("stat", *flags, "-e", ",".join(names[first:first + 200]), "--", "true")
        found += [(call.config, call.config1) for call in machine.opened()
                  if call.pmu == pmu and call.read_format and call.pid]
    return dict(zip(names, found, strict=True))


def intel_encodings(path):
    """By the layout of IA32_PERFEVTSELx in Intel's manual."""
    bits = {"EventCode": 0, "UMask": 8, "EdgeDetect": 18, "AnyThread": 21, "Invert": 23,
            "CounterMask": 24}
    general_codes = {"inst_retired.any": 0xc0, "cpu_clk_unhalted.thread": 0x3c,
                     "cpu_clk_unhalted.core": 0x3c, "cpu_clk_unhalted.thread_any": 0x20003c}

    def number(event, key):
        return int(event.get(key, "0").split(",")[0], 0)

    events = {event["EventName"].lower(): event
              for event in json.loads((VENDORS / "intel" / path).read_text())["Events"]}
    return {name: (general_codes.get(name, sum(number(event, key) << bits[key] for key in bits)),
                   number(event, "MSRValue") if number(event, "MSRIndex") else 0)
            for name, event in events.items()}


def change_cpuinfo(machine, old, new):
    machine.write("proc/cpuinfo", (machine.root / "proc/cpuinfo").read_text().replace(old, new))


@needs_tables
@pytest.mark.parametrize("name, model, pmu, path", [
    ("intel-server", 143, "cpu", "SPR/events/sapphirerapids_core.json"),
    ("intel-server", 173, "cpu", "GNR/events/graniterapids_core.json"),
    ("guest", None, "cpu", "SKX/events/skylakex_core.json"),
    ("intel-hybrid", None, "cpu_core", "ADL/events/alderlake_goldencove_core.json"),
    ("intel-hybrid", None, "cpu_atom", "ADL/events/alderlake_gracemont_core.json")])
def test_every_event_of_intels_tables_is_encoded(name, model, pmu, path):
    machine, expected = Machine(name), intel_encodings(path)
    change_cpuinfo(machine, ": 143", f": {model}")
    assert len(expected) > 200
    assert encodings(machine, list(expected), "--event-tables", VENDORS / "intel",
                     pmu=pmu) == expected


@needs_tables
@needs_x86
def test_the_names_that_work_without_tables_have_intels_encodings():
    machine = Machine("intel-server")
    listed = json.loads(machine.pmcprof("list", "processor", "--json").stdout)["events"]
    known = {f"{row['name']}.{mask['name']}".lower() for row in listed for mask in row["masks"]}
    known |= {event["name"] for event in listed}
    expected = {name: code for name, code in
                intel_encodings("SPR/events/sapphirerapids_core.json").items() if name in known}
    assert len(expected) > 250 and encodings(machine, list(expected)) == expected


@needs_tables
@pytest.mark.parametrize("model, family", [("genoa", "25"), ("turin", "26")])
def test_built_in_names_have_amds_encodings(model, family):
    machine = Machine("amd-zen4")
    change_cpuinfo(machine, ": 25", f": {family}")
    known = {row["name"] for row in json.loads(machine.pmcprof("list", "--json").stdout)["events"]}
    rows = re.findall(r"cpu/event=(\w+)(?:,umask=(\w+))?,name='([\w.]+?)[0-3]?'",
                      (VENDORS / "amd" / f"{model}-events.txt").read_text())
    expected = {name: (int(code, 0) & 0xff | int(code, 0) >> 8 << 32 | int(umask or "0", 0) << 8, 0)
                for code, umask, name in rows if name in known}
    assert len(expected) >= 20 and encodings(machine, list(expected)) == expected


@needs_tables
@pytest.mark.parametrize("core", ["n1", "n2", "v1", "v2"])
def test_every_event_of_arms_tables_is_encoded(core):
    machine = Machine("arm-big-little")
    table = json.loads((VENDORS / "arm" / f"neoverse-{core}.json").read_text())
    change_cpuinfo(machine, "0xd0b", table["product_configuration"]["part_num"])
    expected = {name: (int(event["code"], 0), 0) for name, event in table["events"].items()}
    assert encodings(machine, list(expected), "--event-tables", VENDORS / "arm",
                     pmu="armv8_cortex_a76") == expected


@needs_tables
def test_every_command_takes_the_tables_by_flag_or_environment(tmp_path):
    machine, event = Machine("intel-hybrid"), "mem_load_retired.l3_miss"
    flag = ["--event-tables", VENDORS / "intel"]
    refusal = machine.pmcprof("stat", "-e", event, "true", status=2).stderr
    assert "libpfm4 does not know this processor: --event-tables" in refusal
    machine.pmcprof("record", "-e", event, *flag, "-o", tmp_path / "log", "true")
    assert event.upper() in machine.pmcprof("list", *flag, "l3_miss").stdout
    assert event.upper() in machine.pmcstat(*flag, "-u", event).stdout
    assert f"mean {event.upper()}?" in machine.pmcprof("stat", *flag, "-e", event[:-1], "true",
                                                       status=2).stderr
    machine.environment["PMCPROF_EVENT_TABLES"] = VENDORS / "intel"
    machine.forget()
    machine.pmcstat("-P", event, "-O", tmp_path / "log", "true")
    assert {(call.pmu, call.config, call.sample_period) for call in machine.opened()
            if call.sample_type} == {("cpu_core", 0x20d1, 50021)}


def write_files(folder, files):
    for name, contents in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(contents if isinstance(contents, str)
                                   else json.dumps(contents, indent=1))


PERF_TREE = {
    "arch/x86/mapfile.csv": "Family-model,Version,Filename,EventType\n"
                            "GenuineIntel-6-(8F|CF),v1,server,core\n"
                            "GenuineIntel-6-9,v1,absent,core\n"
                            "GenuineIntel-6-(97|9A),v1,hybrid,core\n"
                            "AuthenticAMD-25-([245][[:xdigit:]]|[[:xdigit:]]),v1,absent,core\n"
                            "AuthenticAMD-25-[[:xdigit:]]+,v1,zen,core\n"
                            "AuthenticAMD-25-11,v1,absent,core\n",
    "arch/x86/zen/core.json": [{"EventName": "made.up", "EventCode": "0x1a0", "UMask": "0x1e"},
                               {"MetricName": "ratio", "MetricExpr": "a / b"}],
    "arch/x86/zen/metricgroups.json": {"Group": "words"},
    "arch/x86/hybrid/a.json": [{"EventName": "MADE.UP", "EventCode": "0x11", "Unit": "cpu_atom"},
                               {"EventName": "MADE.UP", "EventCode": "0x12", "Unit": "cpu_core"}],
    "arch/x86/server/a.json": [{"EventName": "MADE.UP", "EventCode": "0x5", "UMask": "0xf0",
                                "Unit": "iMC", "ScaleUnit": "64Bytes"}],
    "arch/arm64/mapfile.csv": "# MIDR\n0x00000000410fd050,v1,arm/little,core\n"
                              "0x00000000411fd0b1,v1,arm/big,core\n",
    "arch/arm64/common.json": [{"EventName": "MADE.UP", "EventCode": "0x40"}],
    "arch/arm64/arm/little/a.json": [{"ArchStdEvent": "MADE.UP"}],
    "arch/arm64/arm/big/a.json": [{"EventName": "MADE.UP", "EventCode": "0xc1"}],
}


@pytest.mark.parametrize("name, expected", [
    ("amd-zen4", {("cpu", 0x100001ea0)}),
    ("intel-hybrid", {("cpu_atom", 0x11), ("cpu_core", 0x12)}),
    ("intel-server", {("uncore_imc_0", 0xf005), ("uncore_imc_1", 0xf005)}),
    ("arm-big-little", {("armv8_cortex_a55", 0x40), ("armv8_cortex_a76", 0xc1)})])
def test_perfs_layout_is_read(name, expected, tmp_path):
    machine = Machine(name)
    write_files(tmp_path, PERF_TREE)
    result = machine.pmcprof("stat", "-a", "-d", 0.01, "-e", "made.up", "--event-tables", tmp_path)
    assert {(call.pmu, call.config) for call in machine.opened() if call.read_format} == expected
    assert ("Bytes" in result.stdout + result.stderr) == (name == "intel-server")


TABLE = """{
  "Events": [
    {"EventName": "A.B", "BriefDescription": "with \\"quotes\\", {braces} and ]",
     "EventCode": "0x11"},
    {
      "EventName": "C.D",
      "EventCode": "0x22",
      "UMask": "0x33"
    }
  ]
}
"""


def test_a_table_saved_on_windows_gives_the_same(tmp_path):
    (tmp_path / "core.JSON").write_text(TABLE, encoding="utf-8-sig", newline="\r\n")
    (tmp_path / "mapfile.csv").write_text('\n"genuineintel-6-55-[0-4]", V1 ,/core.JSON,CORE\n,,\n',
                                          encoding="utf-8-sig", newline="\r\n")
    assert encodings(Machine("guest"), ["c.d"], "--event-tables", tmp_path) == {"c.d": (0x3322, 0)}


@pytest.mark.parametrize("old, new, message", [
    ('"0x22",', '"0x22"', ":8: not valid JSON"),
    ("  ]\n}\n", "", ":10: not valid JSON"),
    ('"0x33"', '"0xZZ"', ":8: UMask is not a number"),
    ('"0x33"', '-1', ":8: UMask is not a number"),
    ('"EventCode": "0x22",', "", ":5: EventCode is missing"),
    ('"C.D"', "4", ":6: EventName is missing, or is not a name"),
    ('"0x33"', '"0x333"', ":5: 0x333 is too large for 'umask'"),
    ('"UMask"', '"MSRIndex"', ":5: C.D needs a counter or register that is not supported")])
def test_damage_is_told_with_its_file_and_line(old, new, message, tmp_path):
    table = tmp_path / "core.json"
    table.write_text(TABLE.replace(old, new))
    result = Machine("guest").pmcprof("stat", "--event-tables", tmp_path, "-e", "c.d", "true",
                                      status=None)
    assert result.returncode and f"{table}{message}" in result.stderr


@pytest.mark.parametrize("name, files, message", [
    ("guest", {}, "has no events for this processor (GenuineIntel-6-55-4)"),
    ("amd-zen4", {"core.json": TABLE}, "has no events for this processor (AuthenticAMD-25-11-1)"),
    ("intel-hybrid", {"core.json": TABLE}, "does not say which kind of core it is for"),
    ("guest", {"mapfile.csv": "#\nGenuineIntel-6-55;V1;a.json;core"}, "mapfile.csv:2: a column"),
    ("guest", {"mapfile.csv": "Genuine(Intel,V1,a.json,core"}, "mapfile.csv:1: the first column"),
    ("guest", {"mapfile.csv": "GenuineIntel-6-55,V1,a.json,core"}, "mapfile.csv:1: cannot read"),
    ("arm-big-little", {"a.json": [{"ArchStdEvent": "A"}]}, "a.json:3: ArchStdEvent refers")])
def test_tables_that_cannot_be_used_are_refused(name, files, message, tmp_path):
    write_files(tmp_path, files)
    result = Machine(name).pmcprof("stat", "--event-tables", tmp_path, "-e", "cycles", "true",
                                   status=1)
    assert message in result.stderr
