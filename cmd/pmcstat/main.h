/* The recorder alone is one file, which is pmcstat when it is run under that name. */
#pragma once

int pmcstat_main(int argc, char **argv);
