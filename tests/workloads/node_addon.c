/* A native add-on for known_calls.js. It declares its part of Node-API, so it needs no headers. */
#include <stddef.h>

#include "burn.h"

typedef void *(*napi_callback)(void *env, void *info);

int napi_call_function(void *env, void *receiver, void *function, size_t count, void **arguments,
		       void **result);
int napi_create_double(void *env, double value, void **result);
int napi_create_function(void *env, const char *name, size_t length, napi_callback callback,
			 void *data, void **result);
int napi_get_cb_info(void *env, void *info, size_t *count, void **arguments, void **receiver,
		     void **data);
int napi_set_named_property(void *env, void *object, const char *name, void *value);
void *napi_register_module_v1(void *env, void *exports);

static void *thread_ms(void *env, void *info)
{
	static struct work_clock work;
	void *result = NULL;

	(void)info;
	napi_create_double(env, worked_ms(&work), &result);
	return result;
}

static void *call_from_c(void *env, void *info)
{
	void *function, *receiver, *result = NULL;
	size_t count = 1;

	napi_get_cb_info(env, info, &count, &function, &receiver, NULL);
	napi_call_function(env, receiver, function, 0, NULL, &result);
	return result;
}

static void export(void *env, void *exports, const char *name, napi_callback callback)
{
	void *function;

	napi_create_function(env, NULL, 0, callback, NULL, &function);
	napi_set_named_property(env, exports, name, function);
}

void *napi_register_module_v1(void *env, void *exports)
{
	export(env, exports, "threadMs", thread_ms);
	export(env, exports, "callFromC", call_from_c);
	return exports;
}
