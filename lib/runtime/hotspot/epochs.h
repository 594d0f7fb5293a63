/*
 * A sample is walked some time after it was taken, and by then the VM may have freed its code or
 * its classes, and put others at their addresses. Counters of the VM tell when that is possible:
 * what runs while an epoch has some value is not freed until the epoch has grown.
 */
#pragma once

#include "runtime/hotspot/layout.h"

struct hotspot_reading {
	uint64_t time_ns;
	uint64_t code;	      /* sweeps of the code cache, or the collector's marking cycles */
	uint64_t classes;     /* that have been unloaded */
	uint32_t compilation; /* the highest compile id that has been given out */
};

struct hotspot_epochs {
	struct target_memory *memory;
	const struct hotspot_layout *layout;
	uint64_t code_address, compilation_address; /* 0 in a VM without a symbol table */
	uint64_t classes_address;		    /* 0 with -XX:-UsePerfData */
	struct hotspot_reading before, after;	    /* the sample at hand */
};

/*
 * The first four members must be set. Samples that precede this call count from the start of a new
 * VM. An older one is taken to have freed nothing since them, so that its first stacks have names.
 */
void hotspot_epochs_start(struct hotspot_epochs *epochs, bool is_new_vm);
/* Makes `before` and `after` enclose a sample. A process that has gone may have freed anything. */
void hotspot_epochs_enclose(struct hotspot_epochs *epochs, uint64_t time_ns);
/* To check what has just been read from the process. False if that has gone. */
bool hotspot_epochs_read(const struct hotspot_epochs *epochs, struct hotspot_reading *out);
