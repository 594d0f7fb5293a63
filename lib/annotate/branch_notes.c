#include "annotate/branch_notes.h"

#include <math.h>

#include "base/text.h"
#include "profile/branch_counts.h"

enum {
	NOTE_COLUMN = 34
};

struct branch_site {
	struct log_frame key;
	uint64_t taken;
	uint64_t mispredicted;
	uint64_t taken_in_runs; /* not those that were the oldest record of their sample */
	uint64_t head;		/* its most usual target */
	bool goes_back;
};

struct branch_notes {
	const struct catalog *catalog;
	const struct attribute_sums *sums;
	struct branch_edges edges;
	TABLE(struct branch_site) sites;
	struct branch_runs runs;
	uint32_t object; /* of the runs */
};

static void branch_notes_release(struct branch_notes *notes)
{
	branch_edges_release(&notes->edges);
	TABLE_RELEASE(&notes->sites);
	branch_runs_release(&notes->runs);
}

static struct error *sum_sites(struct branch_notes *notes)
{
	TRY(branch_edges_sum(notes->catalog, notes->sums, &notes->edges));
	ARRAY_EACH(edge, &notes->edges) {
		struct branch_site *site;
		bool is_new;

		TRY(TABLE_INTERN(&notes->sites, edge->key.from, &site, &is_new));
		site->taken += edge->taken;
		site->mispredicted += edge->mispredicted;
		site->head = edge->key.to.offset;
		/* A return or a jump through a table has several targets, and closes no loop. */
		site->goes_back = is_new && edge->key.to.object == site->key.object &&
				  site->head <= site->key.offset;
	}
	return NULL;
}

static struct error *enter_object(struct branch_notes *notes, uint32_t object)
{
	if (object == notes->object)
		return NULL;
	notes->object = object;
	branch_runs_release(&notes->runs);
	TRY(branch_runs_sum(notes->catalog, notes->sums, object, &notes->runs));
	ARRAY_EACH(site, &notes->sites)
		site->taken_in_runs = 0;
	ARRAY_EACH(run, &notes->runs) {
		struct branch_site *site =
			TABLE_FIND(&notes->sites, ((struct log_frame){ run->end, object }));

		if (site)
			site->taken_in_runs += run->count;
	}
	return NULL;
}

static struct error *describe(const struct branch_notes *notes, const struct branch_site *site,
			      bool is_jump, char **out)
{
	uint64_t seen = branch_runs_through(&notes->runs, site->key.offset);
	char share[32] = "", missed[64] = "", loop[64] = "";
	double trips = 0;

	if (site->goes_back && is_jump)
		TRY(branch_runs_trips(&notes->runs, site->head, site->key.offset, &trips));
	if (seen > site->taken_in_runs)
		snprintf(share, sizeof(share), " (%.1f%%)", percent_of(site->taken_in_runs, seen));
	if (site->mispredicted)
		snprintf(missed, sizeof(missed), ", mispredicted %s",
			 text_count(site->mispredicted).text);
	if (isinf(trips))
		snprintf(loop, sizeof(loop), ", loop never seen to end");
	else if (trips)
		snprintf(loop, sizeof(loop), ", loop of %.1f trips", trips);
	TRY_ALLOC(*out = text_format("taken %s%s%s%s", text_count(site->taken).text, share, missed,
				     loop));
	return NULL;
}

static bool is_return(const char *instruction)
{
	return text_starts_with(instruction, "ret") || text_starts_with(instruction, "repz ret");
}

struct error *annotation_add_branches(struct annotation *annotation, const struct catalog *catalog,
				      const struct attribute_sums *sums)
{
	SCOPED(branch_notes) notes = { catalog, sums, .object = UINT32_MAX };

	TRY(sum_sites(&notes));
	ARRAY_EACH(row, &annotation->rows) {
		const struct branch_site *site = TABLE_FIND(&notes.sites, row->frame);
		AUTO_FREE char *note = NULL, *text = NULL;

		if (row->kind != ANNOTATE_INSTRUCTION || !site)
			continue;
		TRY(enter_object(&notes, row->frame.object));
		TRY(describe(&notes, site, !is_return(row->text), &note));
		TRY_ALLOC(text = text_format("%-*s ; %s", NOTE_COLUMN, row->text, note));
		TRY_ALLOC(row->text = arena_strdup(&annotation->text, text));
	}
	return NULL;
}
