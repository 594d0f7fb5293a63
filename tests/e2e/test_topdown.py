"""Top-down analysis on simulated machines, against the vendors' own events and formulas."""

import csv
import json
import random
import re
import shlex

import pytest

from harness import PMCPROF, SHARED, flat, needs, pmcprof, workload
from links import sshd
from machines import DEVICES, Machine
from servers import needs_packages

TABLES = SHARED / "vendor-tables"
FIRST_LEVEL = ["retiring", "bad_speculation", "frontend_bound", "backend_bound"]
NODES = FIRST_LEVEL + ["light_operations", "heavy_operations", "branch_mispredicts",
                       "machine_clears", "fetch_latency", "fetch_bandwidth", "memory_bound",
                       "core_bound"]
CYCLES = 10**9

needs_tables = pytest.mark.skipif(not TABLES.exists(), reason="needs ../shared/vendor-tables")


def machine_as(name, cpuinfo=(), driver=None, **settings):
    machine = Machine(name, **settings)
    text = (machine.root / "proc/cpuinfo").read_text()
    for key, value in dict(cpuinfo).items():
        text = re.sub(rf"^{key}\t: .*$", f"{key}\t: {value}", text, flags=re.M)
    machine.write("proc/cpuinfo", text, end="")
    if driver:
        machine.write(f"{DEVICES}/cpu/driver", driver)
    return machine


def stat(machine, *flags, cpu=0, milliseconds=60, **options):
    return machine.pmcprof("stat", "--topdown", *flags, "--", "taskset", "-c", cpu,
                           workload("shares.c"), milliseconds, **options)


def results(output):
    return [result for line in output.splitlines() for result in json.loads(line)["topdown"]]


def invent(per_cycle):
    """Counts near these rates that have no simple ratios."""
    generator = random.Random(1)
    return {name: int(CYCLES * rate * generator.uniform(0.97, 1))
            for name, rate in per_cycle.items()}


def give(machine, pmu_type, configs, counts):
    machine.set(counts={(pmu_type, configs[name] & 0xffffffff): count
                        for name, count in counts.items()})


def check(machine, result, expected, configs):
    assert all(0 < share < 100 for share in expected.values()), expected
    assert {key: result[key] for key in expected} == pytest.approx(expected, abs=0.3)
    assert {call.config for call in machine.opened()
            if call.pmu == result["pmu"]} <= set(configs.values())


def intel_configs(path):
    """The kernel's codes stand in for the fixed counters and the metrics register."""
    configs = {event["EventName"]: int(event["EventCode"].split(",")[0], 16)
               | int(event["UMask"].split(",")[0], 16) << 8 | int(event["EdgeDetect"]) << 18
               | int(event.get("AnyThread", 0)) << 21 | int(event["CounterMask"]) << 24
               for event in json.loads((TABLES / "intel" / path).read_text())["Events"]}
    fields = ["RETIRING", "BAD_SPECULATION", "FRONTEND_BOUND", "BACKEND_BOUND", "HEAVY_OPERATIONS",
              "BRANCH_MISPREDICTS", "FETCH_LATENCY", "MEMORY_BOUND"]
    return {**configs, "CPU_CLK_UNHALTED.THREAD": 0x3c, "CPU_CLK_UNHALTED.THREAD_ANY": 0x20003c,
            "INST_RETIRED.ANY": 0xc0, "TOPDOWN.SLOTS:perf_metrics": 0x400,
            **{f"PERF_METRICS.{field}": 0x8000 + (n << 8) for n, field in enumerate(fields)}}


def intel_shares(path, counts, has_smt=False):
    values = {**counts, "HYPERTHREADING_ON": has_smt, "THREADS_PER_CORE": 1 + has_smt}
    return {metric["MetricName"].lower(): eval(metric["Formula"], {
        item["Alias"]: values[item["Name"]] for item in metric["Events"] + metric["Constants"]})
        for metric in json.loads((TABLES / "intel" / path).read_text())["Metrics"]
        if metric["MetricName"].lower() in NODES}


SKYLAKE = invent({
    "CPU_CLK_UNHALTED.THREAD": 1, "CPU_CLK_UNHALTED.THREAD_ANY": 1.8, "INST_RETIRED.ANY": 1.1,
    "UOPS_ISSUED.ANY": 1.5, "UOPS_RETIRED.RETIRE_SLOTS": 1.2, "UOPS_RETIRED.MACRO_FUSED": 0.15,
    "INT_MISC.RECOVERY_CYCLES": 0.03, "INT_MISC.RECOVERY_CYCLES_ANY": 0.08,
    "IDQ_UOPS_NOT_DELIVERED.CORE": 0.7, "IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE": 0.1,
    "BR_MISP_RETIRED.ALL_BRANCHES": 0.004, "MACHINE_CLEARS.COUNT": 0.001,
    "CYCLE_ACTIVITY.STALLS_TOTAL": 0.4, "CYCLE_ACTIVITY.STALLS_MEM_ANY": 0.3,
    "EXE_ACTIVITY.BOUND_ON_STORES": 0.05, "EXE_ACTIVITY.1_PORTS_UTIL": 0.12,
    "EXE_ACTIVITY.2_PORTS_UTIL": 0.17})
GOLDEN_COVE = invent({
    "TOPDOWN.SLOTS:perf_metrics": 6, "INT_MISC.UOP_DROPPING": 0.1, **{
        f"PERF_METRICS.{field}": rate for field, rate in {
            "RETIRING": 1.5, "BAD_SPECULATION": 0.5, "FRONTEND_BOUND": 1.1, "BACKEND_BOUND": 2.9,
            "HEAVY_OPERATIONS": 0.2, "BRANCH_MISPREDICTS": 0.35, "FETCH_LATENCY": 0.7,
            "MEMORY_BOUND": 2.2}.items()}})


@needs_tables
@pytest.mark.parametrize("driver, watchdog, has_smt", [
    ("skylake", 0, False), ("skylake", 1, False), ("partial", 0, False), ("skylake", 0, True)])
def test_skylake_equals_intels_formulas_however_few_counters_are_free(driver, watchdog, has_smt):
    machine = machine_as("guest", driver=driver, nmi_watchdog=watchdog)
    configs = intel_configs("SKX/events/skylakex_core.json")
    give(machine, 4, configs, SKYLAKE)
    machine.write("sys/devices/system/cpu/smt/active", int(has_smt))
    [result] = results((machine.pmcprof("stat", "--topdown", "--json", "-a", "-d", "50ms")
                        if has_smt else stat(machine, "--json", milliseconds=300)).stdout)
    check(machine, result, intel_shares("SKX/metrics/skylakex_metrics.json", SKYLAKE, has_smt),
          configs)
    assert has_smt or result["coverage"] < 60


@needs_tables
@pytest.mark.parametrize("name, model, events, metrics", [
    ("intel-server", 0x8f, "SPR/events/sapphirerapids_core", "SPR/metrics/sapphirerapids_metrics"),
    ("intel-server", 0xad, "GNR/events/graniterapids_core", "SPR/metrics/sapphirerapids_metrics"),
    ("intel-hybrid", 0x97, "ADL/events/alderlake_goldencove_core",
     "ADL/metrics/alderlake_metrics_goldencove_core")])
def test_golden_cove_equals_intels_formulas(name, model, events, metrics):
    machine, configs = machine_as(name, {"model": model}), intel_configs(f"{events}.json")
    give(machine, 4, configs, GOLDEN_COVE)
    [result] = [one for one in results(stat(machine, "--json").stdout) if one["pmu"] != "cpu_atom"]
    check(machine, result, intel_shares(f"{metrics}.json", GOLDEN_COVE), configs)
    assert (result["bottleneck"], result["command"]) == ("memory_bound", "pmcprof record --data")


@needs_tables
def test_efficiency_cores_have_their_own_events():
    """The tables have Gracemont's events but not its formulas: each is over five slots a cycle."""
    events = {"retiring": ("RETIRING.ALL", 1.4), "frontend_bound": ("FE_BOUND.ALL", 1.1),
              "backend_bound": ("BE_BOUND.ALL", 1.9),
              "fetch_latency": ("FE_BOUND.FRONTEND_LATENCY", .7),
              "fetch_bandwidth": ("FE_BOUND.FRONTEND_BANDWIDTH", 0.4),
              "branch_mispredicts": ("BAD_SPECULATION.MISPREDICT", 0.5),
              "machine_clears": ("BAD_SPECULATION.MACHINE_CLEARS", 0.1),
              "core_bound": ("BE_BOUND.ALLOC_RESTRICTIONS", 0.3)}
    machine = Machine("intel-hybrid")
    configs = intel_configs("ADL/events/alderlake_gracemont_core.json")
    give(machine, 10, configs, {"CPU_CLK_UNHALTED.THREAD": CYCLES, **{
        f"TOPDOWN_{name}": rate * CYCLES for name, rate in events.values()}})
    [result] = [one for one in results(stat(machine, "--json", cpu=1, milliseconds=150).stdout)
                if one["pmu"] == "cpu_atom"]
    check(machine, result, {"bad_speculation": 12, "resource_bound": 32,
                            **{key: 100 * rate / 5 for key, (_, rate) in events.items()}}, configs)


AMD_NODES = {
    "Retiring": "retiring", "Retiring - Fastpath": "light_operations",
    "Retiring - Microcode": "heavy_operations", "Bad Speculation": "bad_speculation",
    "Bad Speculation - Mispredicts": "branch_mispredicts",
    "Bad Speculation - Pipeline Restarts": "machine_clears", "Frontend Bound": "frontend_bound",
    "Frontend Bound - Latency": "fetch_latency", "Frontend Bound - Bandwidth": "fetch_bandwidth",
    "Backend Bound": "backend_bound", "Backend Bound - Memory": "memory_bound",
    "Backend Bound - CPU": "core_bound", "SMT Contention": "smt_contention"}


@needs_tables
@pytest.mark.parametrize("table, family, model", [("genoa", 25, 17), ("turin", 26, 2)])
def test_zen_equals_amds_formulas(table, family, model):
    """A digit after an event's name only tells its groups apart."""
    counts = invent({
        "ls_not_halted_cyc": 1, "ex_ret_ops": 1.6, "de_src_op_disp.all": 2.1,
        "ex_ret_ucode_ops": 0.2, "ex_ret_brn_misp": 0.004, "resyncs_or_nc_redirects": 0.001,
        "de_no_dispatch_per_slot.no_ops_from_frontend": 1.2, "ex_no_retire.not_complete": 0.5,
        "de_no_dispatch_per_cycle.no_ops_from_frontend": 0.1, "ex_no_retire.load_not_complete": 0.3,
        "de_no_dispatch_per_slot.backend_stalls": 2, "de_no_dispatch_per_slot.smt_contention": 0.7,
        "de_no_dispatch_per_slot.above_ldq_or_intsched_lmt": 0.1})
    configs = {}
    for terms, name in re.findall(r"^cpu/(.*),name='([a-z_.]+)\d?'/",
                                  (TABLES / "amd" / f"{table}-events.txt").read_text(), re.M):
        term = {key: int(value, 0) for key, value in re.findall(r"(\w+)=(\w+)", terms)}
        configs[name] = (term["event"] & 0xff | term["event"] >> 8 << 32
                         | term.get("umask", 0) << 8 | term.get("cmask", 0) << 24)
    # Turin's table divides restarts by ex_ret_brn_stalled, so that the parts miss their sum.
    values = {**counts, "ex_ret_brn_stalled": counts["resyncs_or_nc_redirects"]}
    expected = {}
    for metric in json.loads((TABLES / "amd" / f"{table}-metrics.json").read_text()):
        if found := re.fullmatch(r"Pipeline Utilization - (.*) \(%\)", metric["name"]):
            expected[AMD_NODES[found[1]]] = eval(re.sub(
                r"\[([a-z_.]+)\d?\]", lambda name: str(values[name[1]]), metric["expression"]))
    machine = machine_as("amd-zen4", {"cpu family": family, "model": model}, nmi_watchdog=1)
    give(machine, 4, configs, {name: counts[name] for name in counts if name in configs})
    [result] = results(stat(machine, "--json", milliseconds=200).stdout)
    assert len(expected) == len(AMD_NODES)
    check(machine, result, expected, configs)


@needs_tables
@pytest.mark.parametrize("core", ["n1", "n2", "v1", "v2"])
def test_neoverse_equals_arms_formulas(core):
    table = json.loads((TABLES / "arm" / f"neoverse-{core}.json").read_text())
    product = table["product_configuration"]
    counts = invent({"CPU_CYCLES": 1, "STALL_SLOT": 3.9, "STALL_SLOT_FRONTEND": 1.8,
                     "STALL_SLOT_BACKEND": 2.1, "OP_SPEC": 2, "OP_RETIRED": 1.7,
                     "BR_MIS_PRED": 0.01, "STALL_FRONTEND": 0.2, "STALL_BACKEND": 0.4})
    configs = {name: int(event["code"], 16) for name, event in table["events"].items()}
    names = dict(zip(FIRST_LEVEL, FIRST_LEVEL)) if core != "n1" else {
        "frontend_bound": "frontend_stalled_cycles", "backend_bound": "backend_stalled_cycles"}
    machine = machine_as("arm-neoverse", {"CPU part": product["part_num"],
                                          "CPU variant": product["major_revision"],
                                          "CPU revision": product["minor_revision"]})
    give(machine, 8, configs, {name: counts[name] for name in counts if name in configs})
    [result] = results(stat(machine, "--json").stdout)
    check(machine, result, {key: eval(table["metrics"][name]["formula"], dict(counts))
                            for key, name in names.items()}, configs)
    assert result["unit"] == ("cycles" if core == "n1" else "slots")


def test_neoverse_n3_charges_flushes_to_bad_speculation():
    """The shares are worked out from Arm's formulas, in perf's neoverse-n3/metrics.json."""
    events = {"cycles": (0x11, 1), "retired": (0x3a, 1.5), "issued": (0x3b, 2),
              "backend": (0x3d, 2), "frontend": (0x3e, 1), "stalled": (0x3f, 3),
              "flushes": (0x8162, 0.05), "stalls": (0x24, 0.4), "memory": (0x8164, 0.3),
              "core": (0x816a, 0.1)}
    configs = {name: config for name, (config, _) in events.items()}
    machine = machine_as("arm-neoverse", {"CPU part": "0xd8e"})
    give(machine, 8, configs, {name: rate * CYCLES for name, (_, rate) in events.items()})
    [result] = results(stat(machine, "--json", milliseconds=200).stdout)
    check(machine, result, {"retiring": 30, "bad_speculation": 15, "frontend_bound": 15,
                            "backend_bound": 40, "memory_bound": 30, "core_bound": 10}, configs)


@pytest.mark.parametrize("name, cpuinfo, processors", [
    ("intel-server", {"model": 0x6a}, ["Intel Ice Lake"]),
    ("intel-hybrid", {"model": 0xaa}, ["Intel Crestmont", "Intel Golden Cove"]),
    ("intel-hybrid", {"model": 0xbd}, ["Intel Lion Cove", "Intel Skymont"]),
    ("arm-neoverse", {"CPU part": "0xd84"}, ["Arm Neoverse V3"])])
def test_each_formula_has_its_events_in_one_group(name, cpuinfo, processors):
    cores = json.loads(machine_as(name, cpuinfo).pmcprof("list", "--topdown", "--json").stdout)
    assert sorted(core["processor"] for core in cores) == processors
    for core in cores:
        groups = [{event["name"] for event in core["events"] if event["group"] == number}
                  for number in range(8)]
        for formula in core["formulas"].values():
            needed = set(re.findall("[a-z_]+", formula)) - {"width", *core["formulas"]}
            assert any(needed <= group for group in groups), formula


@pytest.mark.parametrize("name, cpuinfo", [
    ("guest", {"model": 0x4f}), ("intel-server", {"model": 0xfe}), ("arm-big-little", {}),
    ("amd-zen4", {"model": 1}), ("amd-zen4", {"model": 0x21})])
def test_an_unknown_processor_gets_no_other_ones_formula(name, cpuinfo):
    result = stat(machine_as(name, cpuinfo), status=None)
    assert result.returncode and not result.stdout
    assert "no top-down formulas are known" in result.stderr and "pmcprof stat -e" in result.stderr


@pytest.fixture
def server():
    """Retiring 20%, bad speculation 10%, front end 10%, back end 60% of which memory is 45."""
    shares = {0x400: 100, 0x10ad: 0, **{0x8000 + (n << 8): share for n, share in
                                        enumerate([20, 10, 10, 60, 2, 8, 6, 45])}}
    return Machine("intel-server", counts={(4, config): share * CYCLES
                                           for config, share in shares.items()})


def test_the_tree_has_bars_and_names_the_bottleneck(server):
    text = stat(server).stdout
    assert re.search(r"^Back end +60.0%  #{24}\n  Memory +45.0%  -{18}\n  Core +15.0%", text, re.M)
    assert re.search(r"^Bottleneck: .*memory. `pmcprof record --data` finds", text, re.M)


def test_it_is_per_thread_per_cpu_and_by_interval(server):
    assert re.search(r"\d+  shares +20.0% +10.0% +10.0% +60.0% +100.0%  Memory",
                     stat(server, "--per", "thread").stdout)
    per_cpu = server.pmcprof("stat", "--topdown", "-a", "--per", "cpu", "-d", "20ms", "--csv")
    assert {(row["cpu"], row["percent"]) for row in csv.DictReader(per_cpu.stdout.splitlines())
            if row["node"] == "memory_bound"} == {("0", "45.00"), ("1", "45.00")}
    intervals = results(stat(Machine("intel-server"), "-I", "20ms", "--json",
                             milliseconds=200).stdout)
    assert len(intervals) >= 3
    assert intervals[len(intervals) // 2]["retiring"] == pytest.approx(25, abs=5)


def test_events_that_a_hypervisor_hides_give_no_shares(server):
    server.set(counts={(4, 0x8000): 0})
    result = stat(server, "--json")
    assert not results(result.stdout) and "hypervisor" in result.stderr


@pytest.mark.parametrize("name, shares", [
    ("amd-zen4", [100 / 6, 0, 100 / 6, 100 / 6]), ("intel-hybrid", [20, 40, 20, 20])])
def test_record_gives_the_first_level_by_function(name, shares, tmp_path):
    """In samples, every simulated event counts as many as there are cycles."""
    log = tmp_path / "log"
    Machine(name).pmcprof("record", "--topdown", "-o", log, "--", "taskset", "-c", 1,
                          workload("shares.c"), 300)
    heaviest = max(flat(log).values(), key=lambda row: row["samples"])
    assert heaviest["ratios"] == pytest.approx(dict(zip(FIRST_LEVEL, shares)), abs=2)
    assert re.search("RETIRING +BAD-SPEC +FRONTEND +BACKEND", pmcprof("report", log).stdout)


def test_top_has_the_same_columns():
    screen = Machine("amd-zen4").pmcprof("top", "--topdown", "--batch", "--", workload("shares.c"),
                                         200).stdout
    assert "RETIRING" in screen and re.search(r"1[67]\.\d\d% .*heavy", screen), screen


@needs("ssh", "ssh-keygen", "busybox")
@needs_packages
def test_it_works_over_ssh(server, tmp_path):
    remote = tmp_path / "remote-pmcprof"
    remote.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, server.command(PMCPROF)))} "$@"\n')
    remote.chmod(0o755)
    with sshd(tmp_path) as environment:
        output = pmcprof("stat", "--ssh", "plain", "--remote-program", remote, "--topdown",
                         "--json", "--", workload("shares.c"), 30, env=environment).stdout
    assert [result["memory_bound"] for result in results(output)] == [pytest.approx(45)]
