import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.charset.StandardCharsets;
import java.util.function.LongUnaryOperator;

/**
 * KnownCalls MILLISECONDS CASE...: each case runs for that long. java_cases.py lists the calls.
 * Cases with shares print the CPU time of each part, as the kernel counts it.
 */
public class KnownCalls {
	static final ThreadMXBean threads = ManagementFactory.getThreadMXBean();
	static volatile long sink;

	// A longer step was stalled by a hypervisor, and no samples are due for that time.
	static final long LONGEST_STEP_NS = 10_000_000;

	static long spin(long x, long rounds) {
		for (long i = 0; i < rounds; i++) x = x * 31 + (x >>> 7); // the hot line
		return x;
	}

	static long light(long rounds) { return spin(sink, rounds) + 1; }
	static long heavy(long rounds) { return spin(sink, 3 * rounds) + 2; }

	static void shares(long end, long rounds, boolean sleeps) throws Exception {
		long inLight = 0, inHeavy = 0;

		while (System.nanoTime() < end) {
			long start = threads.getCurrentThreadCpuTime();
			sink = light(rounds);
			inLight += Math.min(threads.getCurrentThreadCpuTime() - start, LONGEST_STEP_NS);
			if (sleeps) nap();
			start = threads.getCurrentThreadCpuTime();
			sink = heavy(rounds);
			inHeavy += Math.min(threads.getCurrentThreadCpuTime() - start, LONGEST_STEP_NS);
			if (sleeps) nap();
		}
		System.out.println("light " + inLight);
		System.out.println("heavy " + inHeavy);
	}

	static void nap() throws Exception { Thread.sleep(1); }

	/* Calls so short that most samples are in prologues, epilogues, adapters and stubs. */
	interface Shape { long area(long x); }
	static class Square implements Shape { public long area(long x) { return square(x); } }
	static class Circle implements Shape { public long area(long x) { return circle(x); } }
	static class Sheet implements Shape { public long area(long x) { return sheet(x); } }

	static final long[] cells = new long[64];

	static long square(long x) { return x * x + 1; }
	static long circle(long x) { return 3 * x + 1; }
	static long sheet(long x) {
		System.arraycopy(cells, 0, cells, 1, (int) x & 31);
		return x + 1;
	}

	static long measure(Shape[] shapes, long x) {
		for (int i = 0; i < 3000; i++) x = shapes[i % 3].area(x);
		return x;
	}

	static void small(long end) {
		Shape[] shapes = { new Square(), new Circle(), new Sheet() };

		while (System.nanoTime() < end) sink = measure(shapes, sink);
	}

	static native long down(long x);
	static long up(long x) { return spin(x, 3000) + 1; }

	static void jni(long end) {
		System.load(System.getProperty("library"));
		while (System.nanoTime() < end) sink = down(sink);
	}

	/* Each round has a thread and a class with its number, which is unloaded afterwards. */
	public static class Round0000 implements LongUnaryOperator {
		static long inner(long x) { return x * 31 + (x >>> 7); }

		public long applyAsLong(long x) {
			for (int i = 0; i < 200; i++) x = inner(x);
			return x;
		}
	}

	static class Loader extends ClassLoader {
		Class<?> define(String text) {
			byte[] bytes = text.getBytes(StandardCharsets.ISO_8859_1);

			return defineClass(null, bytes, 0, bytes.length);
		}
	}

	static void drive(LongUnaryOperator round) {
		for (int i = 0; i < 20000; i++) sink = round.applyAsLong(sink);
	}

	static void reuse(long end) throws Exception {
		InputStream file = KnownCalls.class.getResourceAsStream("KnownCalls$Round0000.class");
		String template = new String(file.readAllBytes(), StandardCharsets.ISO_8859_1);

		for (int number = 10001; System.nanoTime() < end; number++) {
			runRound(template, "Round".concat(Integer.toString(number).substring(1)));
			System.gc();
		}
	}

	static void runRound(String template, String name) throws Exception {
		Object round = new Loader().define(template.replace("Round0000", name))
			.getConstructor().newInstance();
		Thread thread = new Thread(() -> drive((LongUnaryOperator) round), name);

		thread.start();
		thread.join();
	}

	/* A second subclass is loaded while the frames that counted on there being one are live. */
	static class Base { long step(long x) { return x + 1; } }
	static class Derived extends Base { long step(long x) { return x + 2; } }

	static Base base = new Base();

	static long doomed(long end) throws Exception { return base.step(beneath(end)); }

	static long beneath(long end) throws Exception {
		if (end == 0) return 0;
		base = (Base) Class.forName("KnownCalls$Derived").getDeclaredConstructor().newInstance();
		while (System.nanoTime() < end) sink = spin(sink, 20000);
		return 1;
	}

	static void deoptimise(long end) throws Exception {
		for (int i = 0; i < 200000; i++) sink = doomed(0);
		sink = doomed(end);
	}

	public static void main(String[] arguments) throws Exception {
		for (int i = 1; i < arguments.length; i++) {
			long end = System.nanoTime() + Long.parseLong(arguments[0]) * 1000000;

			switch (arguments[i]) {
			case "shares": shares(end, 500000, false); break;
			case "bursts": shares(end, 100000, true); break;
			case "small": small(end); break;
			case "jni": jni(end); break;
			case "reuse": reuse(end); break;
			case "deoptimise": deoptimise(end); break;
			case "linger": Thread.sleep(300); break;
			default: throw new IllegalArgumentException(arguments[i]);
			}
		}
	}
}
