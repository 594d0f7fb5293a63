#include "perf/topdown_plan.h"

#include <errno.h>
#include <inttypes.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/json.h"
#include "perf/syscall.h"

struct topdown_group {
	size_t events[TOPDOWN_MOST_EVENTS];
	size_t count;
};

struct topdown_planner {
	enum topdown_use use;
	struct event_list *list;
	FILE *messages;
	bool is_hybrid;
};

void topdown_plan_release(struct topdown_plan *plan)
{
	ARRAY_EACH(core, plan)
		free(core->members.items);
	free(plan->items);
}

static struct topdown_group read_group(const struct topdown_model *model, const char *names)
{
	struct topdown_group group = { 0 };

	for (size_t length; *names; names += length + strspn(names + length, " ")) {
		length = strcspn(names, " ");
		group.events[group.count++] = topdown_find_event(model, names, length);
	}
	return group;
}

/* A hypervisor may give fewer counters than the processor has. */
static bool is_too_large(const struct topdown_model *model, const struct topdown_group *group,
			 const struct pmu *pmu)
{
	struct perf_place place = { 0, -1, -1, -1 };
	int fds[TOPDOWN_MOST_EVENTS];
	size_t opened = 0;

	for (; opened < group->count; opened++) {
		struct perf_event_attr attr = { .type = pmu->type,
						.config =
							model->events[group->events[opened]].config,
						.disabled = !opened,
						.exclude_kernel = true,
						.exclude_hv = true };

		if ((fds[opened] = perf_try_open(&attr, &place)) < 0)
			break;
		place.group_fd = fds[0];
	}

	bool is_refused = opened && opened < group->count && errno == EINVAL;

	while (opened)
		close(fds[--opened]);
	return is_refused;
}

/* Reports find the model by the members' names, and sum the leaders as they do for perf's. */
static char *name_of(const struct topdown_planner *planner, const struct topdown_core *core,
		     size_t event, bool is_leader)
{
	if (planner->use != TOPDOWN_SAMPLE || !is_leader)
		return text_format("%s.%s", core->model->name, core->model->events[event].name);
	return planner->is_hybrid ? text_format("%s/cycles/", core->pmu) : strdup("cycles");
}

static struct error *add_group(const struct topdown_planner *planner, struct topdown_core *core,
			       const struct pmu *pmu, size_t number)
{
	struct topdown_group group = read_group(core->model, core->model->groups[number]);
	struct event_list *list = planner->list;
	size_t first = list->count;

	if (is_too_large(core->model, &group, pmu))
		return NULL;
	for (size_t i = 0; i < group.count; i++) {
		struct perf_event_attr attr = {
			.type = pmu->type, .config = core->model->events[group.events[i]].config
		};

		TRY(ARRAY_PUSH(list, (struct event){ .leader = first,
						     .lacks_some_cpus = planner->is_hybrid }));

		struct event *event = &list->items[first + i];

		TRY_ALLOC(event->name = name_of(planner, core, group.events[i], !i));
		TRY(pmu_add_encoding(pmu, &attr, event));
		TRY(ARRAY_PUSH(&core->members,
			       (struct topdown_member){ first + i, group.events[i], number }));
	}
	return NULL;
}

/* A kernel that does not know the processor has `slots`, but miscounts the second level. */
static bool has_metrics(const struct pmu *pmu)
{
	SCOPED(buffer) name = { 0 };

	return pmu_has_event(pmu, "slots") &&
	       !(error_absent(file_read(&name, "%s/caps/pmu_name", pmu->path)) &&
		 text_starts_with((const char *)name.bytes, "generic"));
}

static const struct topdown_model *fit_model(const struct topdown_planner *planner,
					     const struct topdown_model *model,
					     const struct pmu *pmu)
{
	if (model->plain)
		return planner->use != TOPDOWN_SAMPLE && has_metrics(pmu) ? model : model->plain;
	if (!model->smt_whole || !file_read_number(0, "/sys/devices/system/cpu/smt/active"))
		return model;
	if (planner->use != TOPDOWN_SAMPLE)
		return planner->use == TOPDOWN_COUNT_WHOLE ? model->smt_whole : model->smt_part;
	notice(planner->messages,
	       "on this processor, slots that a core's other thread takes count as back end");
	return model;
}

static struct error *add_core(const struct topdown_planner *planner, struct topdown_plan *plan,
			      const struct pmu *pmu)
{
	struct cpu_id id = cpu_id_read(NULL, pmu);
	const struct topdown_model *model = topdown_model_for(&id, pmu->name);

	if (!model)
		return error_hint(
			error_create(
				"no top-down formulas are known for this processor (%s, PMU %s)",
				cpu_id_text(&id).text, pmu->name),
			"`pmcprof stat -e cycles,instructions,branch-misses,cache-misses` works on "
			"any PMU; pmcprof-counters(7) lists the known processors");
	TRY(ARRAY_PUSH(plan, (struct topdown_core){ fit_model(planner, model, pmu),
						    .is_arm = id.midr != 0 }));

	struct topdown_core *core = &plan->items[plan->count - 1];
	size_t most = planner->use == TOPDOWN_SAMPLE ? 1 : TOPDOWN_MOST_GROUPS;

	snprintf(core->pmu, sizeof(core->pmu), "%s", pmu->name);
	for (size_t group = 0; group < most && core->model->groups[group]; group++)
		TRY(add_group(planner, core, pmu, group));
	if (core->members.count)
		return NULL;
	return error_hint(error_create("this machine has too few counters for top-down analysis"),
			  "in a virtual machine, have the host expose them all; or use "
			  "-e '{cycles,instructions}'");
}

struct error *topdown_plan_make(struct topdown_plan *plan, enum topdown_use use,
				struct event_list *list, FILE *messages)
{
	SCOPED(pmus) cores = { 0 };

	TRY(pmus_load(NULL, true, &cores));
	if (!cores.count)
		return error_hint(
			error_create("top-down analysis needs hardware counters, and this machine "
				     "has none (no PMU)"),
			"`pmcprof record` and `pmcprof annotate` find the slow code without them; "
			"in a virtual machine, have the host expose its PMU");

	struct topdown_planner planner = { use, list, messages, cores.count > 1 };

	ARRAY_EACH(pmu, &cores)
		TRY(add_core(&planner, plan, pmu));
	return NULL;
}

static void list_as_text(const struct topdown_core *core, FILE *out)
{
	const struct topdown_model *model = core->model;

	fprintf(out, "%s, on the PMU %s", model->title, core->pmu);
	if (model->width)
		fprintf(out, ", width %u", model->width);
	fputc('\n', out);
	ARRAY_EACH(member, &core->members) {
		if (member == core->members.items || member->group != member[-1].group)
			fputs("  group:\n", out);
		fprintf(out, "    %-22s%s/r%" PRIx64 "/\n", model->events[member->event].name,
			core->pmu, model->events[member->event].config);
	}
	fputs("  formulas:\n", out);
	for (size_t term = 0; term < TOPDOWN_TERMS; term++)
		if (model->formulas[term])
			fprintf(out, "    %-22s%s\n", topdown_nodes[term].key,
				model->formulas[term]);
}

static void list_as_json(const struct topdown_core *core, struct json_stream *json)
{
	const struct topdown_model *model = core->model;

	json_stream_object(json, NULL);
	json_stream_value(json, "processor", json_string(model->title));
	json_stream_value(json, "pmu", json_text(core->pmu));
	json_stream_unsigned(json, "width", model->width);
	json_stream_array(json, "events");
	ARRAY_EACH(member, &core->members)
		json_stream_value(json, NULL,
				  json_pack("{sssIsI}", "name", model->events[member->event].name,
					    "config",
					    (json_int_t)model->events[member->event].config,
					    "group", (json_int_t)member->group));
	json_stream_close(json);
	json_stream_object(json, "formulas");
	for (size_t term = 0; term < TOPDOWN_TERMS; term++)
		if (model->formulas[term])
			json_stream_value(json, topdown_nodes[term].key,
					  json_string(model->formulas[term]));
	json_stream_close(json);
	json_stream_close(json);
}

struct error *topdown_list(bool is_json, FILE *out, FILE *messages)
{
	SCOPED(topdown_plan) plan = { 0 };
	SCOPED(event_list) events = { 0 };
	struct json_stream json = { out };

	TRY(topdown_plan_make(&plan, TOPDOWN_COUNT_PART, &events, messages));
	if (!is_json) {
		ARRAY_EACH(core, &plan)
			list_as_text(core, out);
		return NULL;
	}
	json_stream_array(&json, NULL);
	ARRAY_EACH(core, &plan)
		list_as_json(core, &json);
	json_stream_close(&json);
	return json_stream_finish(&json);
}
