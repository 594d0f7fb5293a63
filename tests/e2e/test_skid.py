"""Samples of a PMU with skid, from a single-stepped program whose true stacks are known."""

import functools
import platform

import pytest

import skid
from harness import BUILD, PMCPROF, info, not_sanitized, run, scratch, workload
from machines import Machine

pytestmark = [not_sanitized, pytest.mark.skipif(platform.machine() != "x86_64",
                                                reason="the simulator steps x86-64 code")]

SAMPLES = 500


@functools.cache
def simulated():
    folder = scratch() / "skid"
    folder.mkdir()
    run(BUILD / "tests" / "sampler" / "skid_simulator", folder, SAMPLES, 0,
        workload("small_calls.c", "-static"))
    return folder


@functools.cache
def stacks(variant, instructions):
    return skid.stacks(PMCPROF, simulated() / f"{variant}-{instructions}")


def test_default_event_is_not_precise(tmp_path):
    machine = Machine("intel-server")
    machine.pmcprof("record", "-o", tmp_path / "log", "--", "true")
    assert {event.precise_ip for event in machine.opened()} == {0}


@pytest.mark.parametrize("instructions", skid.SKIDS)
def test_event_that_is_not_precise_gives_whole_and_true_stacks(instructions):
    truth = stacks("true", instructions)
    assert len(truth) == SAMPLES
    counts = skid.judge(stacks("plain", instructions), truth, truth)
    assert counts["right"] >= 0.99 * SAMPLES and counts["wrong"] == counts["wrong leaf"] == 0
    assert info(simulated() / f"plain-{instructions}")["whole_stacks"] >= 99


@pytest.mark.parametrize("instructions", skid.SKIDS)
@pytest.mark.parametrize("variant", skid.PRECISE)
def test_precise_sample_keeps_its_address_and_shows_no_wrong_caller_unmarked(variant, instructions):
    counts = skid.judge(stacks(variant, instructions), stacks("true", 0),
                        stacks("true", instructions))
    assert counts["wrong leaf"] == counts["wrong"] == 0
    if variant != "fp":
        assert counts["right later"] == 0
        assert info(simulated() / f"{variant}-{instructions}")["stack_ends"]["whole"] <= \
            counts["right"]
    # The workload is made to be hard, and the simulation repeats exactly.
    assert counts["right"] + counts["right guess"] > 0.5 * SAMPLES
    assert counts["wrong guess"] < 0.1 * SAMPLES
