#include "selftest/machine_report.h"

#include <inttypes.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "perf/cpu_id.h"
#include "perf/libpfm.h"
#include "perf/permission.h"

static void write_core(const struct pmu *core, FILE *stream)
{
	struct cpu_id id = cpu_id_read(NULL, core);
	SCOPED(buffer) cpus = { 0 };
	bool has_list = error_absent(file_read(&cpus, "%s/cpus", core->path));

	fprintf(stream, "PMU %s: type %u, CPUs %s, processor %s, max_precise %" PRId64 "\n",
		core->name, core->type, has_list ? trim_in_place((char *)cpus.bytes) : "all",
		cpu_id_text(&id).text, file_read_number(0, "%s/caps/max_precise", core->path));
}

void machine_report_write(const struct pmus *cores, FILE *stream)
{
	struct cpu_id id = cpu_id_read(NULL, NULL);
	struct utsname system = { 0 };

	uname(&system);
	fprintf(stream, "pmcprof " PMCPROF_VERSION " on Linux %s, %s%s\n", system.release,
		system.machine, id.is_virtual ? ", in a virtual machine" : "");
	ARRAY_EACH(core, cores)
		write_core(core, stream);
	if (!cores->count)
		fprintf(stream, "no PMU; processor %s\n", cpu_id_text(&id).text);
	else if (!libpfm_knows_processor())
		fputs("libpfm4 has no table for this processor\n", stream);
	fprintf(stream,
		"perf_event_paranoid %d, %s, perf_event_max_sample_rate %" PRId64
		", nmi_watchdog %" PRId64 "\n",
		perf_paranoid_level(), perf_is_privileged() ? "privileged" : "not privileged",
		file_read_number(0, "/proc/sys/kernel/perf_event_max_sample_rate"),
		file_read_number(0, "/proc/sys/kernel/nmi_watchdog"));
}
