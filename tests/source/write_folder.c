/*
 * write_folder FOLDER FROM UNTIL SPLIT HZ: the logs that `record --split SPLIT` leaves of a steady
 * program between two times. The samples at a given time are the same in every run.
 */
#include "base/parse.h"
#include "log/part_name.h"
#include "log/series.h"
#include "source/steady_log.h"

static struct error *write_all(struct steady_log *log, uint64_t until_ns, struct log_series *series)
{
	struct log_output block;

	while (log->time_ns < until_ns) {
		TRY(steady_log_next(log, until_ns, &block));
		TRY(log_series_write(series, &block));
	}
	return log_series_finish(series);
}

static struct error *generate(int argc, char **argv)
{
	SCOPED(steady_log) log = { 0 };
	AUTO(log_folder) *folder = NULL;
	AUTO(log_series) *series = NULL;
	struct log_rotation rotation = { 0 };
	uint64_t until_ns, frequency_hz;

	if (argc != 6)
		return error_usage("usage: write_folder FOLDER FROM UNTIL SPLIT HZ");
	TRY(parse_duration(argv[2], &log.time_ns));
	TRY(parse_duration(argv[3], &until_ns));
	TRY(parse_duration(argv[4], &rotation.split_ns));
	TRY(parse_count(argv[5], 2, 100000, &frequency_hz));
	log.period_ns = NS_PER_S / frequency_hz;
	log.segment_ns = log_rotation_segment_ns(&rotation);
	TRY(log_folder_open(argv[1], PART_WRITER_RECORD, &rotation, stderr, &folder));
	TRY(log_series_create(folder, "", stderr, &series));
	return write_all(&log, until_ns, series);
}

int main(int argc, char **argv)
{
	AUTO(error) *error = generate(argc, argv);

	if (error)
		error_print(error, stderr);
	return error != NULL;
}
