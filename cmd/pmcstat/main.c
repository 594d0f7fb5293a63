#include "pmcstat/main.h"

#include "cli/finish.h"
#include "cli/start.h"
#include "log/output.h"
#include "pmcstat/analyse.h"
#include "pmcstat/events.h"

struct pmcstat_run {
	const struct pmcstat_request *request;
	int *status;
};

static struct error *measure_or_read(const void *context, FILE *text)
{
	const struct pmcstat_run *run = context;
	const struct pmcstat_request *request = run->request;
	AUTO(measurement) *measurement = NULL;

	if (request_has(request, "Lu"))
		return events_print(request, text);
	if (!request_has(request, "R") && !request_reads_own_log(request)) {
		TRY(measurement_create(request, text, &measurement));
		return measurement_run(measurement, run->status);
	}
#ifdef RECORDER_ONLY
	return error_hint(error_usage("this pmcstat only counts and records"),
			  "write a log with -O, and read it with the full pmcstat");
#else
	TRY(analyse_check(request));
	if (request_has(request, "R"))
		return analyse(request, request->given['R'], NULL, text);
	TRY(measurement_create(request, text, &measurement));
	return measurement_run_and_read(measurement, analyse, run->status);
#endif
}

static struct error *run(int argc, char **argv, int *status)
{
	SCOPED(pmcstat_request) request = { 0 };

	TRY(request_parse(&request, argc, argv));
	if (request.wants_help) {
		request_print_help(stdout);
		return NULL;
	}
	if (request.wants_version) {
		puts("pmcstat (pmcprof) " PMCPROF_VERSION);
		return NULL;
	}
	TRY(request_check(&request, stderr));
	TRY(output_check(request.given['o']));
	return output_write(request.given['o'], request_has(&request, "oRTLu") ? stdout : stderr,
			    measure_or_read, &(struct pmcstat_run){ &request, status });
}

int pmcstat_main(int argc, char **argv)
{
	int status = 0;
	struct error *error = run(argc, argv, &status);

	return cli_finish(error, error ? target_failure_status(error) ?: status : status,
			  "pmcstat --help");
}

#ifndef RECORDER_ONLY
int main(int argc, char **argv)
{
	cli_start();
	return pmcstat_main(argc, argv);
}
#endif
