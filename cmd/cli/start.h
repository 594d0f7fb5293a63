#pragma once

/* The start of main: prepares the standard streams, and what a failed write does. */
void cli_start(void);
