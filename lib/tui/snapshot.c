#include "tui/snapshot.h"

void top_snapshot_destroy(struct top_snapshot *snapshot)
{
	free(snapshot->notes.items);
	free(snapshot->functions.items);
	free(snapshot->groups.items);
	flat_release(&snapshot->rows);
	free(snapshot->by_total.items);
	free(snapshot->related.items);
	free(snapshot->first_related.items);
	tree_cleanup(&snapshot->tree);
	calls_release(&snapshot->calls);
	free(snapshot->titles.items);
	free(snapshot->cells.items);
	annotation_cleanup(&snapshot->annotation);
	arena_release(&snapshot->text);
	free(snapshot);
}
