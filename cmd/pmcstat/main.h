/* The recorder alone is one file, which is pmcstat when it is run under that name. */
#pragma once

/* Call cli_start first. */
int pmcstat_main(int argc, char **argv);
