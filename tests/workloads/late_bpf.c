/* late_bpf NAME...: loads a BPF program of each name, runs it for a while, and unloads it. */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int load(const char *name)
{
	/* It counts down, and the verifier follows each round. */
	const struct bpf_insn code[] = {
		{ BPF_ALU64 | BPF_MOV | BPF_K, .imm = 2000 },
		{ BPF_ALU64 | BPF_SUB | BPF_K, .imm = 1 },
		{ BPF_JMP | BPF_JNE | BPF_K, .off = -2 },
		{ BPF_JMP | BPF_EXIT },
	};
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	attr.insn_cnt = sizeof(code) / sizeof(code[0]);
	attr.insns = (uintptr_t)code;
	attr.license = (uintptr_t) "GPL";
	snprintf(attr.prog_name, sizeof(attr.prog_name), "%s", name);
	return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));
}

int main(int argc, char **argv)
{
	char packet[64] = { 0 };
	union bpf_attr attr;

	for (int i = 1; i < argc; i++) {
		int fd = load(argv[i]);

		memset(&attr, 0, sizeof(attr));
		attr.test.prog_fd = fd;
		attr.test.data_in = (uintptr_t)packet;
		attr.test.data_size_in = sizeof(packet);
		attr.test.repeat = 10000;
		if (fd < 0 || syscall(SYS_bpf, BPF_PROG_TEST_RUN, &attr, sizeof(attr)) != 0) {
			perror("bpf");
			return 1;
		}
		close(fd);
	}
	return 0;
}
