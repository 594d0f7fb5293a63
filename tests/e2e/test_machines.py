"""Events on simulated Intel, AMD and Arm machines."""

import json

import pytest

from harness import Steal, folded, info, share_tolerance, shares_a_cpu, workload
from machines import DEVICES, MACHINES, Machine, needs_x86
from readers import count_rows


def on_cpu(cpu, milliseconds=100):
    return ["taskset", "-c", cpu, workload("shares.c"), milliseconds]


def counts(machine, *arguments):
    result = machine.pmcprof("stat", "--json", *arguments)
    return {row["event"]: row for row in json.loads(result.stdout)["counters"]}


def counted(machine):
    """(PMU, config) of each counter, without the calls that only try an event."""
    return sorted({(call.pmu, call.config) for call in machine.opened() if call.read_format})


def hardware_samplers(machine):
    return [call for call in machine.opened() if call.sample_type]


@pytest.mark.parametrize("name", MACHINES)
def test_the_default_command_gives_whole_and_right_stacks(name, tmp_path):
    machine, log = Machine(name), tmp_path / "log"
    both = " & ".join(" ".join(map(str, on_cpu(cpu, 200))) for cpu in (0, 1))
    machine.pmcprof("record", "-o", log, "--", "sh", "-c", f"{both}; wait")
    assert [event["name"] for event in info(log)["events"]] == ["cycles"]
    # The stand-in has no skid, so it is the request that must be right for a real PMU.
    assert {(call.cpu, call.precise_ip) for call in hardware_samplers(machine)} == {(0, 0), (1, 0)}

    true_callers = {"heavy": ("main", "outer"), "medium": ("main", "outer"), "light": ("main",)}
    samples = dict.fromkeys(true_callers, 0)
    for stack, count in folded(log, "--no-inline").items():
        for function in set(stack) & set(true_callers):
            assert stack[1] == "_start"
            assert stack[stack.index("main"):stack.index(function)] == true_callers[function]
            samples[function] += count
    total = sum(samples.values())
    assert total > 200 and info(log)["whole_stacks"] >= 99
    assert 100 * samples["heavy"] / total == pytest.approx(60, abs=share_tolerance(60, total))


@pytest.mark.parametrize("name, event, levels", [
    ("intel-server", "instructions", {0}), ("intel-server", "r3c:u", {0}),
    ("intel-server", "inst_retired.any", {0}), ("intel-hybrid", "cycles:pp", {2}),
    ("intel-server", "cycles:P", {3}), ("amd-zen4", "cycles:P", {2}),
    ("amd-zen4", "instructions:P", {0}), ("guest", "cycles:P", {0})])
def test_samples_are_precise_only_on_request(name, event, levels, tmp_path):
    machine = Machine(name)
    machine.pmcprof("record", "-e", event, "-o", tmp_path / "log", "--", "true")
    assert {call.precise_ip for call in hardware_samplers(machine)} == levels


@pytest.mark.parametrize("name, event", [("guest", "cycles:p"), ("amd-zen4", "instructions:p")])
def test_a_precision_that_is_not_to_be_had_is_the_cause_given(name, event, tmp_path):
    result = Machine(name).pmcprof("record", "-e", event, "-o", tmp_path / "log", "true", status=1)
    assert "cannot sample it that precisely" in result.stderr


@pytest.mark.parametrize("exclusion", ["works", "none"])
def test_where_cycles_cannot_be_sampled_the_default_is_the_timer(exclusion, tmp_path):
    machine, log = Machine("guest", interrupts="none", exclusion=exclusion), tmp_path / "log"
    machine.pmcprof("record", "-o", log, "--", "true")
    assert [event["name"] for event in info(log)["events"]] == ["cpu-clock"]
    refusal = machine.pmcprof("record", "-e", "cycles", "-o", log, "--", "true", status=1).stderr
    assert "can be counted here, but not sampled" in refusal
    assert " cycles " in machine.pmcprof("list", "hardware").stdout


def test_an_event_that_one_kind_of_core_lacks_counts_on_the_other(tmp_path):
    machine, event = Machine("intel-hybrid"), "L1-dcache-load-misses"
    script = "; ".join(" ".join(map(str, on_cpu(cpu))) for cpu in (0, 1))
    steal = Steal()
    rows = counts(machine, "-e", f"cycles,{event}", "--", "sh", "-c", script)
    assert 100 * rows[event]["value"] / rows["cycles"]["value"] == pytest.approx(
        rows[event]["coverage"], abs=1)
    assert 50 - abs(rows[event]["coverage"] - 50) > 30 * steal.spared(200)
    assert rows["cycles"]["coverage"] == 100

    result = machine.pmcprof("record", "-e", event, "-o", tmp_path / "log", "sh", "-c", script)
    assert "only one kind of core has it" in result.stderr
    assert info(tmp_path / "log")["samples"] > 50
    assert "only one kind of core has it" in machine.pmcstat("-d", "-p", event, "sh", "-c",
                                                             script).stderr


def test_generic_events_work_on_big_little_before_linux_6_6():
    machine = Machine("arm-big-little", kernel="5.10")
    rows = counts(machine, "-e", "branches,L1-dcache-load-misses,LLC-loads", "--", "true")
    assert {row["status"] for row in rows.values()} == {"counted"}
    assert counted(machine) == [(f"armv8_cortex_{core}", code) for core in ("a55", "a76")
                                for code in (0x03, 0x21, 0x36)]


@pytest.mark.parametrize("name", ["intel-server", "intel-hybrid"])
@pytest.mark.parametrize("events", ["{slots,topdown-retiring}", "topdown-retiring",
                                    "topdown-bad-spec,cycles,topdown-retiring,slots"])
def test_topdown_metrics_are_counted_under_slots(name, events):
    rows = counts(Machine(name), "-e", events, "--", *on_cpu(0))
    assert list(rows)[0] == "slots" and rows["topdown-retiring"]["coverage"] > 90
    assert 0.2 < rows["topdown-retiring"]["value"] / rows["slots"]["value"] < 0.3


def test_a_metric_alone_also_counts_on_efficiency_cores():
    machine = Machine("intel-hybrid")
    titles, rows = count_rows(machine.pmcstat("-p", "topdown-retiring", *on_cpu(1)).stderr)
    assert titles == ["p/topdown-retiring"] and rows[-1][0] > 80e6
    assert counted(machine) == [("cpu_atom", 0xc2), ("cpu_core", 0x400), ("cpu_core", 0x8000)]


def test_a_metric_cannot_be_sampled(tmp_path):
    result = Machine("intel-server").pmcprof("record", "-e", "topdown-retiring", "-o",
                                             tmp_path / "log", "true", status=1)
    assert "top-down metric" in result.stderr and "pmcprof stat" in result.stderr


@needs_x86
def test_libpfm4s_energy_counts_once_a_package_and_in_joules():
    machine = Machine("intel-server", cpus=8, packages=2)
    machine.environment["LIBPFM_FORCE_PMU"] = "rapl"
    rows = counts(machine, "-a", "-d", 0.2, "-e", "RAPL_ENERGY_PKG,power/energy-pkg/")
    assert sorted(call.cpu for call in machine.opened() if call.read_format) == [0, 0, 4, 4]
    assert rows["RAPL_ENERGY_PKG"]["unit"] == "Joules"
    assert rows["RAPL_ENERGY_PKG"].keys() == rows["power/energy-pkg/"].keys()
    assert "counts whole packages" in machine.pmcprof("stat", "-e", "RAPL_ENERGY_PKG", "true",
                                                      status=1).stderr


@needs_x86
def test_libpfm4s_uncore_events_take_every_unit_unless_one_is_named():
    machine = Machine("intel-server", cpus=4)
    machine.environment["LIBPFM_FORCE_PMU"] = "skx_unc_imc0"
    for unit in (0, 1):
        machine.write(f"{DEVICES}/uncore_imc_{unit}/events/cas_count_read", "event=0x04,umask=0x03")
    for prefix, units in [("", [0, 1]), ("skx_unc_imc1::", [1])]:
        machine.forget()
        row, = counts(machine, "-a", "-d", 0.01, "-e", f"{prefix}UNC_M_CAS_COUNT:RD").values()
        assert [(call.pmu, call.cpu, call.config) for call in machine.opened()
                if call.read_format] == [(f"uncore_imc_{unit}", 0, 0x304) for unit in units]
        assert row["unit"] == "MiB"


@pytest.mark.parametrize("name, event, expected", [
    ("intel-server", "inst_retired.any", [("cpu", 0xc0)]),
    ("guest", "CPU_CLK_UNHALTED.THREAD:u", [("cpu", 0x3c)]),
    ("intel-hybrid", "inst_retired.any", [("cpu_atom", 0xc0), ("cpu_core", 0xc0)]),
    ("intel-hybrid", "cpu_atom/cpu_clk_unhalted.thread/", [("cpu_atom", 0x3c)]),
    ("intel-hybrid", "cpu_core/cycles/", [("cpu_core", 4 << 32)]),
    ("intel-server", "inst_retired.any/cmask=2,inv/u", [("cpu", 0x28000c0)]),
    ("intel-server", "cpu/inst_retired.any,cmask=2/", [("cpu", 0x20000c0)]),
    ("amd-zen4", "ex_ret_instr", [("cpu", 0xc0)]),
    ("amd-zen4", "ls_not_halted_cyc", [("cpu", 0x76)]),
    ("amd-zen4", "ex_ret_ucode_ops", [("cpu", 1 << 32 | 0xc2)]),
    ("arm-big-little", "INST_RETIRED", [("armv8_cortex_a55", 8), ("armv8_cortex_a76", 8)]),
    ("arm-big-little", "LLC_MISSES", [("armv8_cortex_a55", 0x37), ("armv8_cortex_a76", 0x37)])])
def test_the_names_of_perf_and_freebsd_need_no_tables(name, event, expected):
    machine = Machine(name)
    assert list(counts(machine, "-e", event, "--", "true")) == [event]
    assert counted(machine) == expected


def test_another_vendors_name_is_refused():
    for name, event in [("amd-zen4", "inst_retired.any"), ("intel-server", "ex_ret_instr")]:
        result = Machine(name).pmcprof("stat", "-e", event, "true", status=2)
        assert "unknown event" in result.stderr and "--event-tables" in result.stderr


@needs_x86
@pytest.mark.parametrize("name", MACHINES)
def test_pmcstats_aliases_count_on_every_machine(name):
    aliases = ["branches", "branch-mispredicts", "cycles", "dc-misses", "ic-misses", "instructions",
               "interrupts", "unhalted-cycles", "UNHALTED_CORE_CYCLES", "llc-misses",
               "LLC_REFERENCE", "branch-instruction-retired", "BRANCH_MISSES_RETIRED"]
    machine = Machine(name)
    flags = [word for alias in aliases for word in ("-p", alias)]
    printed = machine.pmcstat(*flags, *on_cpu(0)).stderr.splitlines()
    titles, rows = count_rows("\n".join(line for line in printed if not line.startswith("pmcstat")))
    assert titles == [f"p/{alias}" for alias in aliases] and min(rows[-1]) > 0
    assert "\tinterrupts\n" in machine.pmcstat("-L").stdout


def test_pmcstats_qualifiers_reach_the_counter():
    machine = Machine("intel-server")
    machine.pmcstat("-p", "instructions,cmask=3,inv,edge,usr", "true")
    assert {(call.config, call.exclude_kernel, call.exclude_user) for call in machine.opened()
            if call.read_format} == {(3 << 24 | 1 << 23 | 1 << 18 | 0xc0, 1, 0)}


@pytest.mark.parametrize("name, flags, period", [
    ("intel-server", ["-P", "instructions"], 2000003),
    ("intel-hybrid", ["-P", "unhalted-cycles"], 2000003),
    ("amd-zen4", ["-P", "ls_not_halted_cyc"], 2000003),
    ("arm-big-little", ["-P", "cycles"], 2000003),
    ("intel-server", ["-P", "branch-mispredicts"], 400009),
    ("intel-server", ["-P", "r1234"], 65536),
    ("intel-server", ["-n", 70000, "-P", "cycles"], 70000)])
def test_pmcstats_default_period_follows_the_event(name, flags, period, tmp_path):
    machine = Machine(name)
    machine.pmcstat(*flags, "-O", tmp_path / "log", "true")
    assert {call.sample_period for call in hardware_samplers(machine)} == {period}


@shares_a_cpu
def test_pmcstat_loses_nothing_at_its_default_period_on_a_fast_core(tmp_path):
    result = Machine("intel-server", per_ns=3).pmcstat("-P", "cycles", "-O", tmp_path / "log",
                                                       workload("shares.c"), 200)
    facts = info(tmp_path / "log")
    assert "samples lost" not in result.stderr and facts["lost"] == 0
    assert 150 < facts["samples"] < 450


def test_pmcstat_tells_of_counters_that_took_turns():
    flags = [word for code in range(1, 13) for word in ("-p", f"r{code:x}")]
    result = Machine("amd-zen4").pmcstat(*flags, workload("shares.c"), 200)
    assert result.stderr.count("so its counts are estimates") >= 6


@pytest.mark.parametrize("flags", [["-p", "cycles"], ["-P", "cycles", "-O", "/dev/null"]])
def test_pmcstat_works_without_inherit_thread(flags):
    machine = Machine("amd-zen4", kernel="5.10")
    machine.pmcstat(*flags, workload("shares.c"), 100)
    with machine.running(workload("shares.c"), 60000) as target:
        machine.pmcstat(*flags, "-t", target.pid, "-l", 0.05)
    assert any(call.pid == target.pid for call in machine.opened())


@pytest.mark.parametrize("settings, cure, false_cure", [
    ({"paranoid": 3, "capability": "CAP_PERFMON"}, "CAP_SYS_ADMIN", "with CAP_PERFMON"),
    ({"paranoid": 3, "capability": "none"}, "perf_event_paranoid=0", "with CAP_PERFMON"),
    ({"paranoid": 2, "capability": "none"}, "with CAP_PERFMON", "CAP_SYS_ADMIN"),
    ({"paranoid": 2, "capability": "none", "kernel": "5.4"}, "CAP_SYS_ADMIN", "CAP_PERFMON")])
def test_advice_on_permissions_fits_the_kernel(settings, cure, false_cure):
    machine = Machine("guest", **settings)
    refusal = machine.pmcstat("-s", "cycles", "-l", 0.01, status=1).stderr
    assert cure in refusal and false_cure not in refusal
    machine.set(paranoid=refusal.rsplit("=", 1)[1].strip("`\n"))
    machine.pmcstat("-s", "cycles", "-l", 0.01)
