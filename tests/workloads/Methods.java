/** Small methods that read the clock now and then, and so leave its return addresses behind. */
public class Methods {
	static long sink;

	static long tiny(long x) {
		return x * 31 + 7;
	}

	static long middle(long x) {
		for (int i = 0; i < 1000; i++)
			x = tiny(x);
		return x;
	}

	static void outer() {
		for (int i = 0; i < 1000; i++)
			sink += System.nanoTime() + middle(sink);
	}

	public static void main(String[] arguments) {
		for (int i = 0; i < 150; i++)
			outer();
	}
}
