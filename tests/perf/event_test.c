#include "../support/unit.h"

#include <dlfcn.h>
#include <ftw.h>
#include <limits.h>
#include <sys/wait.h>

#include "base/file.h"
#include "perf/event.h"
#include "perf/known_events.h"
#include "perf/libpfm.h"

#define __PERFMON_PERF_EVENT_H__
#include <perfmon/pfmlib.h>

#define DEVICES "bus/event_source/devices/"

/* Made-up machines: each is a folder here that stands for /sys. */
static char machines[] = "/tmp/pmcprof-sysfs-XXXXXX";

static const char *const files[][2] = {
	{ "plain/" DEVICES "cpu/type", "4" },
	{ "plain/" DEVICES "cpu/format/event", "config:0-7,32-35" },
	{ "plain/" DEVICES "cpu/format/umask", "config:8-15" },
	{ "plain/" DEVICES "cpu/format/inv", "config:23" },
	{ "plain/" DEVICES "cpu/format/ldlat", "config1:0-15" },
	{ "plain/" DEVICES "cpu/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3" },
	{ "plain/" DEVICES "cpu/events/slots", "event=0,umask=0x4" },
	{ "plain/" DEVICES "cpu/events/td-a", "event=0,umask=0x80" },
	{ "plain/" DEVICES "cpu/events/td-b", "event=0,umask=0x81" },
	{ "plain/" DEVICES "uncore_imc_0/type", "20" },
	{ "plain/" DEVICES "uncore_imc_0/cpumask", "0" },
	{ "plain/" DEVICES "uncore_imc_0/events/reads", "config=4" },
	{ "plain/" DEVICES "uncore_imc_0/events/reads.scale", "6.103515625e-5" },
	{ "plain/" DEVICES "uncore_imc_0/events/reads.unit", "MiB" },
	{ "plain/" DEVICES "uncore_imc_1/type", "21" },
	{ "plain/" DEVICES "uncore_imc_1/cpumask", "0" },
	{ "plain/" DEVICES "uncore_imc_1/events/reads", "config=4" },
	{ "plain/kernel/tracing/events/sched/sched_switch/id", "316" },
	{ "intel/" DEVICES "cpu_core/type", "4" },
	{ "intel/" DEVICES "cpu_core/cpus", "0-3" },
	{ "intel/" DEVICES "cpu_atom/type", "10" },
	{ "intel/" DEVICES "cpu_atom/cpus", "4-7" },
	{ "arm/" DEVICES "armv8_cortex_a53/type", "8" },
	{ "arm/" DEVICES "armv8_cortex_a53/cpus", "0-3" },
	{ "arm/" DEVICES "armv8_cortex_a53/events/cpu_cycles", "config=0x11" },
	{ "arm/" DEVICES "armv8_cortex_a72/type", "9" },
	{ "arm/" DEVICES "armv8_cortex_a72/cpus", "4-5" },
	{ "arm/" DEVICES "armv8_cortex_a72/events/cpu_cycles", "config=0x11" },
};

static int make_machines(void **state)
{
	char path[PATH_MAX];

	require(mkdtemp(machines) && chdir(machines) == 0);
	for (size_t i = 0; i < COUNT_OF(files); i++) {
		snprintf(path, sizeof(path), "%.*s", (int)(strrchr(files[i][0], '/') - files[i][0]),
			 files[i][0]);
		assert_ok(file_make_folders(path));

		AUTO_FCLOSE FILE *file = fopen(files[i][0], "w");

		require(file);
		fprintf(file, "%s\n", files[i][1]);
	}
	return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	return remove(path);
}

static int remove_machines(void **state)
{
	return nftw(machines, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static struct event_list parsed(const char *machine, const char *text)
{
	struct event_list list = { .sysfs = machine };

	assert_ok(event_list_parse(&list, text));
	return list;
}

static const struct perf_event_attr *attr_of(const struct event_list *list, size_t index)
{
	require(index < list->count);
	return &list->items[index].encodings.items[0].attr;
}

static void assert_encodes(const char *text, const char *name, uint32_t type, uint64_t config)
{
	SCOPED(event_list) list = parsed("plain", text);

	assert_int_equal(list.count, 1);
	assert_string_equal(list.items[0].name, name);
	assert_int_equal(attr_of(&list, 0)->type, type);
	assert_int_equal(attr_of(&list, 0)->config, config);
}

static void assert_refused(const char *text, const char *cause, const char *cure)
{
	SCOPED(event_list) list = { .sysfs = "plain" };
	AUTO(error) *error = event_list_parse(&list, text);

	require(error && error->is_usage && !list.count);
	if (!strstr(error->message, cause) || !strstr(error->hint ?: "", cure))
		fail_msg("%s gives: %s; %s", text, error->message, error->hint);
}

/* Compares every event and mask of a model with libpfm4's raw code, asked for directly. */
static size_t count_agreements(const char *model)
{
	const uint64_t levels_and_enabling = 1 << 16 | 1 << 17 | 1 << 20 | 1 << 22;
	SCOPED(known_events) known = { 0 };
	char name[EVENT_LONGEST_NAME];
	size_t agreed = 0;

	setenv("LIBPFM_FORCE_PMU", model, 1);
	assert_ok(libpfm_add_present(&known));
	ARRAY_EACH(entry, &known)
		for (size_t i = 0; i < MAX(entry->mask_count, 1); i++) {
			uint64_t codes[4] = { 0 };
			pfm_pmu_encode_arg_t raw = { codes, .size = sizeof(raw),
						     .count = COUNT_OF(codes) };
			__typeof__(pfm_get_os_event_encoding) *encode = dlsym(
				dlopen("libpfm.so.4", RTLD_LAZY), "pfm_get_os_event_encoding");

			snprintf(name, sizeof(name), "%s::%s%s%s", model, entry->name,
				 entry->mask_count ? ":" : "",
				 entry->mask_count ? entry->masks[i].name : "");
			if (encode(name, PFM_PLM0 | PFM_PLM3, PFM_OS_NONE, &raw) != PFM_SUCCESS)
				continue;

			SCOPED(event_list) list = parsed("plain", name);

			assert_int_equal(attr_of(&list, 0)->type, PERF_TYPE_RAW);
			assert_int_equal(attr_of(&list, 0)->config & ~levels_and_enabling,
					 codes[0] & ~levels_and_enabling);
			assert_int_equal(attr_of(&list, 0)->config1, codes[1]);
			agreed++;
		}
	return agreed;
}

static void encodings_agree_with_libpfm4_and_the_manuals(void **state)
{
	static const struct {
		const char *model;
		const char *event;
		uint16_t code; /* unit mask and event select */
	} known[] = {
		{ "skl", "mem_load_retired.l3_miss:u", 0x20d1 },
		{ "icl", "BR_MISP_RETIRED:ALL_BRANCHES:u", 0x00c5 },
		{ "spr", "Longest_Lat_Cache:Miss:upp", 0x412e },
		{ "amd64_fam17h_zen2", "retired_instructions:U", 0x00c0 },
		{ "amd64_fam19h_zen3", "RETIRED_BRANCH_INSTRUCTIONS:u", 0x00c2 },
		{ "amd64_fam19h_zen4", "CYCLES_NOT_IN_HALT:u", 0x0076 },
	};
#ifndef __x86_64__
	print_message("libpfm4 has these tables on x86 only\n");
	skip();
#endif
	/* libpfm4 settles on a model once in each process. */
	for (size_t i = 0; i < COUNT_OF(known); i++) {
		int status = -1;

		if (fork() == 0) {
			setenv("CMOCKA_TEST_ABORT", "1", 1);
			assert_true(count_agreements(known[i].model) > 100);

			struct event_list list = parsed("plain", known[i].event);

			assert_int_equal(attr_of(&list, 0)->config & 0xffff, known[i].code);
			assert_true(attr_of(&list, 0)->exclude_kernel &&
				    list.items[0].has_named_levels);
			if (i == 0)
				assert_refused("MEM_LOAD_RETIRED:L3_MIS", "L3_MIS",
					       "MEM_LOAD_RETIRED:L3_MISS");
			_exit(0);
		}
		wait(&status);
		assert_int_equal(status, 0);
	}
}

static void each_kind_of_name_is_encoded_without_libpfm4(void **state)
{
	assert_encodes(" CYCLES\r\n", "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
	assert_encodes("Faults", "faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS);
	assert_encodes("llc-store-misses", "LLC-store-misses", PERF_TYPE_HW_CACHE, 0x10102);
	assert_encodes("R1A8", "R1A8", PERF_TYPE_RAW, 0x1a8);
	assert_encodes("cpu/event=0x1c2,UMASK=3,inv/", "cpu/event=0x1c2,UMASK=3,inv/", 4,
		       0x1008003c2);
	assert_encodes("CPU/mem-loads,name=loads/u", "loads:u", 4, 0x1cd);
	assert_encodes("Mem-Loads", "Mem-Loads", 4, 0x1cd);
	assert_encodes("SCHED:sched_switch:k", "SCHED:sched_switch:k", PERF_TYPE_TRACEPOINT, 316);
	assert_null(dlopen("libpfm.so.4", RTLD_LAZY | RTLD_NOLOAD));
}

static void modifiers_and_groups_apply(void **state)
{
	SCOPED(event_list)
	list = parsed("plain",
		      "cs, {cycles:pp, instructions}:u,branches:k,cycles/period=1k/,cycles:P");

	assert_int_equal(list.count, 6);
	assert_true(list.items[0].needs_kernel);
	assert_int_equal(list.items[2].leader, 1);
	assert_int_equal(list.items[3].leader, 3);
	assert_string_equal(list.items[1].name, "cycles:ppu");
	assert_true(attr_of(&list, 2)->exclude_kernel && !attr_of(&list, 2)->exclude_user);
	assert_true(attr_of(&list, 3)->exclude_user && !attr_of(&list, 3)->exclude_kernel);
	assert_true(attr_of(&list, 1)->precise_ip == 2 && !list.items[1].wants_best_precision);
	assert_true(attr_of(&list, 2)->precise_ip == 0 && !list.items[2].wants_best_precision);
	assert_true(attr_of(&list, 5)->precise_ip == 3 && list.items[5].wants_best_precision);
	assert_int_equal(attr_of(&list, 4)->sample_period, 1000);
}

static void an_event_is_opened_on_each_kind_of_core(void **state)
{
	SCOPED(event_list)
	intel = parsed("intel", "instructions,r3c,cpu_atom/config=1/,page-faults");
	SCOPED(event_list) arm = parsed("arm", "cycles");

	assert_int_equal(event_encoding_on(&intel.items[0], 3)->attr.config, 4ULL << 32 | 1);
	assert_int_equal(event_encoding_on(&intel.items[0], 4)->attr.config, 10ULL << 32 | 1);
	assert_int_equal(event_encoding_on(&intel.items[1], 7)->attr.type, 10);
	assert_null(event_encoding_on(&intel.items[2], 0));
	assert_int_equal(intel.items[3].encodings.count, 1);
	assert_int_equal(event_encoding_on(&arm.items[0], 0)->attr.type, 8);
	assert_int_equal(event_encoding_on(&arm.items[0], 5)->attr.type, 9);
	assert_int_equal(event_encoding_on(&arm.items[0], 5)->attr.config, 0x11);
}

/* `expected` has each event's name and the index of its leader. */
static void assert_grouped(const char *text, const char *expected)
{
	SCOPED(event_list) list = parsed("plain", text);
	char found[256] = "";

	ARRAY_EACH(event, &list)
		snprintf(found + strlen(found), sizeof(found) - strlen(found), "%s%s%s=%zu",
			 *found ? " " : "", event->is_implied ? "+" : "", event->name,
			 event->leader);
	assert_string_equal(found, expected);
}

static void topdown_metrics_are_led_by_one_slots_event(void **state)
{
	assert_grouped("{slots,td-a}", "slots=0 td-a=0");
	assert_grouped("cs,td-a", "cs=0 +slots=1 td-a=1");
	assert_grouped("td-a:u", "+slots:u=0 td-a:u=0");
	assert_grouped("slots,td-a,td-b", "slots=0 td-a=0 td-b=0");
	assert_grouped("td-a,{cs,faults},td-b,slots,{cycles,cs}",
		       "slots=0 td-a=0 td-b=0 cs=3 faults=3 cycles=5 cs=5");
	assert_grouped("{cycles,slots,td-a}", "slots=0 cycles=0 td-a=0");
	assert_grouped("cs,{td-a,cycles}", "cs=0 +slots=1 td-a=1 cycles=1");
	assert_grouped("td-a,td-b:k", "+slots=0 td-a=0 +slots:k=2 td-b:k=2");
	assert_grouped("td-a,td-a", "+slots=0 td-a=0 +slots=2 td-a=2");
}

static void a_group_keeps_to_the_cores_that_have_all_its_events(void **state)
{
	SCOPED(event_list) list = parsed("intel", "{cycles,cpu_atom/instructions/},cycles");
	AUTO(error) *error = event_list_parse(&list, "{cpu_core/cycles/,cpu_atom/cycles/}");

	assert_null(event_encoding_on(&list.items[0], 0));
	assert_int_equal(event_encoding_on(&list.items[1], 4)->attr.config, 10ULL << 32 | 1);
	assert_true(list.items[0].lacks_some_cpus && list.items[1].lacks_some_cpus);
	assert_false(list.items[2].lacks_some_cpus);
	require(error && strstr(error->message, "no kind of core has all") && list.count == 3);
}

static void an_uncore_event_takes_all_units_and_their_scale(void **state)
{
	SCOPED(event_list) list = parsed("plain", "uncore_imc/reads/");

	assert_int_equal(list.items[0].encodings.count, 2);
	assert_true(list.items[0].scale == 1.0 / 16384);
	assert_string_equal(list.items[0].unit, "MiB");
	assert_null(event_encoding_on(&list.items[0], 1));
}

static void mistakes_get_cause_and_cure(void **state)
{
	char many[4 * EVENT_LONGEST_NAME] = "";

	assert_refused("cs,instrutions", "unknown event 'instrutions'", "mean instructions?");
	assert_refused("cache_misses:u", "unknown event", "mean cache-misses?");
	assert_refused("sched:sched_swich", "unknown event", "mean sched:sched_switch?");
	assert_refused("memloads", "unknown event", "cpu/mem-loads/");
	assert_refused("cycles:x", "unknown modifier 'x'", "u is user space");
	assert_refused("cycles:pppp", "too many p", ":ppp");
	assert_refused("cpu/umask=256/", "too large", "0xff");
	assert_refused("cpu/evnt=1/", "no term or event 'evnt'", "event, inv");
	assert_refused("cpu/event=1", "closing /", "cpu/event");
	assert_refused("gpu/event=1/", "no PMU 'gpu'", "/sys/bus");
	assert_refused("cpu/instrutions/", "unknown event 'instrutions'", "mean instructions?");
	assert_refused("cs/cmask=1/", "no term or event 'cmask'", "period=N");
	assert_refused("{cycles", "{ without its }", "quotes");
	assert_refused("{cycles,{cs}}", "inside a group", "quotes");
	assert_refused(" , ", "no event", "list");
	for (size_t i = 0; i <= EVENT_MOST_IN_LIST; i++)
		memcpy(many + 3 * i, "cs,", 4);
	assert_refused(many, "too many events", "256");
	memset(many, 'x', sizeof(many) - 1);
	assert_refused(many, "too long", "1023");
}

int main(void)
{
	/* The first two need libpfm4 not to be loaded yet. */
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(encodings_agree_with_libpfm4_and_the_manuals),
		cmocka_unit_test(each_kind_of_name_is_encoded_without_libpfm4),
		cmocka_unit_test(modifiers_and_groups_apply),
		cmocka_unit_test(an_event_is_opened_on_each_kind_of_core),
		cmocka_unit_test(topdown_metrics_are_led_by_one_slots_event),
		cmocka_unit_test(a_group_keeps_to_the_cores_that_have_all_its_events),
		cmocka_unit_test(an_uncore_event_takes_all_units_and_their_scale),
		cmocka_unit_test(mistakes_get_cause_and_cure),
	};

	return cmocka_run_group_tests(tests, make_machines, remove_machines);
}
