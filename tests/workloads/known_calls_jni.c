/* The native method of KnownCalls.java. It works, and then calls back into Java. */
#include <jni.h>

static __attribute__((noinline)) jlong native_work(jlong x)
{
	for (int i = 0; i < 20000; i++)
		__asm__ volatile("" : "+r"(x));
	return x;
}

JNIEXPORT jlong JNICALL Java_KnownCalls_down(JNIEnv *env, jclass class, jlong x);

JNIEXPORT jlong JNICALL Java_KnownCalls_down(JNIEnv *env, jclass class, jlong x)
{
	static jmethodID up;

	if (!up)
		up = (*env)->GetStaticMethodID(env, class, "up", "(J)J");
	return (*env)->CallStaticLongMethod(env, class, up, native_work(x)) ^ 1;
}
