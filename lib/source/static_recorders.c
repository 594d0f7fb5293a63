#include "source/static_recorders.h"

#include <errno.h>
#include <fnmatch.h>

#include "base/array.h"
#include "base/fingerprint.h"

enum {
	CHUNK_BYTES = 1 << 20
};

/* Debian's armhf needs ARMv7. Any other machine goes by its own name. */
static const struct {
	const char *machine, *arch;
} known_machines[] = {
	{ "x86_64", "x86_64" }, { "aarch64", "arm64" },	  { "armv[78]l", "armhf" },
	{ "i686", "i386" },	{ "riscv64", "riscv64" }, { "s390x", "s390x" },
};

static bool name_arch(const char *machine, struct phrase *out)
{
	for (size_t i = 0; i < COUNT_OF(known_machines); i++)
		if (fnmatch(known_machines[i].machine, machine, 0) == 0) {
			snprintf(out->text, sizeof(out->text), "%s", known_machines[i].arch);
			return true;
		}
	/* It becomes part of a path. */
	snprintf(out->text, sizeof(out->text), "%.*s",
		 (int)strspn(machine, "abcdefghijklmnopqrstuvwxyz0123456789_"), machine);
	if (!*out->text)
		*out = (struct phrase){ "unknown" };
	return false;
}

/* Leaves *out NULL if there is none. */
static struct error *find(const char *arch, char **out)
{
	AUTO_FREE char *folder = realpath("/proc/self/exe", NULL);
	const char *chosen = getenv("PMCPROF_RECORDERS");

	if (!folder)
		return error_system(errno, "cannot find pmcprof's own folder");
	*strrchr(folder, '/') = '\0';

	const struct {
		const char *top, *before, *after;
	} places[] = {
		{ chosen, "", "" },
		{ folder, "../lib/pmcprof/recorders/", "" }, /* from PREFIX/bin */
		{ folder, "../build-static-", "/stripped" }, /* from a checkout's build folder */
	};

	for (size_t i = !chosen || !*chosen; i < COUNT_OF(places); i++) {
		TRY_ALLOC(*out = text_format("%s/%s%s%s/pmcprof", places[i].top, places[i].before,
					     arch, places[i].after));
		if (access(*out, F_OK) == 0)
			return NULL;
		free(TAKE(*out));
	}
	return NULL;
}

static struct error *read_whole(const char *path, struct buffer *contents)
{
	AUTO_FCLOSE FILE *file = fopen(path, "re");

	for (uint8_t *room;
	     file && !feof(file) && !ferror(file) && (room = buffer_room(contents, CHUNK_BYTES));)
		contents->size += fread(room, 1, CHUNK_BYTES, file);
	if (!file || ferror(file))
		return error_system(errno, "cannot read %s", path);
	return buffer_check(contents);
}

void static_recorder_release(struct static_recorder *recorder)
{
	buffer_release(&recorder->contents);
}

struct error *static_recorder_load(const char *machine, const char *host,
				   struct static_recorder *out)
{
	bool is_known = name_arch(machine, &out->arch);
	const char *arch = out->arch.text;
	AUTO_FREE char *path = NULL;

	TRY(find(arch, &path));
	if (path) {
		TRY(fingerprint_file(path, &out->fingerprint));
		return read_whole(path, &out->contents);
	}

	struct error *error = error_create(
		"%s has no pmcprof, and this machine has no %s recorder to upload", host, arch);

	if (is_known)
		return error_hint(error,
				  "run `scripts/build-static %s` in pmcprof's sources, and install "
				  "again unless you run it from there; the Debian package has the "
				  "recorders too",
				  arch);
	return error_hint(error,
			  "build one with the device's SDK, as pmcprof-remote(7) shows, save it as "
			  "DIR/%s/pmcprof, and set PMCPROF_RECORDERS=DIR",
			  arch);
}
