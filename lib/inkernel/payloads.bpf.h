/* The map in which a runtime's program leaves its frames for the walker: see struct walk_reader. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "inkernel/shared.h"

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct walk_payload);
} payloads SEC(".maps");
