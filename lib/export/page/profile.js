// Decodes the profile that export/page.c puts after the page. Times are microseconds.

/** @typedef {"program" | "library" | "kernel" | "JIT" | "unknown"} CodeKind */
/** @typedef {"running" | "queued" | "waiting"} ThreadState */
/** @typedef {{path: string, kind: CodeKind}} CodeObject */
/** @typedef {{name: string, state: ThreadState, isTime: boolean, frequency: number}} SampledEvent */
/**
 * An entry of the event menu: one event, or the sum that makes wall time.
 * @typedef {{name: string, unit: string, events: number[], facts: string[]}} Choice
 */
/**
 * @typedef {object} Thread
 * @property {string} name
 * @property {string} process
 * @property {number} command  in the header's commands
 * @property {number} pid
 * @property {number} tid
 * @property {number} recording
 */
/**
 * @typedef {object} Header
 * @property {string} title
 * @property {string} subtitle
 * @property {string[]} notes
 * @property {boolean} isDifferential  choice 0 is after the change and choice 1 before; no times
 * @property {boolean} weighsSamples
 * @property {number} resolution  above 1, samples were summed over slices of this length
 * @property {SampledEvent[]} events
 * @property {{allocated: number, live: number, ended: number}} [heap]  events: each allocation, those
 *   that were never freed, and each one's free or the exit of its process
 * @property {Choice[]} choices
 * @property {number} firstChoice
 * @property {number[]} recordingStarts
 * @property {Thread[]} threads
 * @property {string[]} commands
 * @property {CodeObject[]} objects
 * @property {string[]} names  by function
 * @property {number} nodeCount
 * @property {number} seriesCount
 * @property {string} columns  LEB128 numbers, in gzip, in base64
 */
/**
 * A function, or with an `object` of -1 a thread name or a mark such as "[stack cut]".
 * @typedef {{name: string, object: number}} Func
 */
/**
 * The rows `first` to `end` hold the samples of one event in one thread, in order of time.
 * @typedef {object} Series
 * @property {number} thread
 * @property {number} event
 * @property {number} first
 * @property {number} end
 * @property {number} track
 * @property {number} threadFunc  the thread's name, as a level of the call tree
 */
/**
 * A row of the timeline: a thread under all of its names.
 * @typedef {{thread: Thread, series: Series[]}} Track
 */
/**
 * @typedef {object} Profile
 * @property {Header} header
 * @property {Func[]} functions
 * @property {number} rootFunc
 * @property {number} hiddenFunc  stands for a stack of which every frame is hidden
 * @property {Float64Array} parent  by node; node 0 is the root, and a parent precedes its children
 * @property {Float64Array} func  by node
 * @property {Float64Array} charged  by node: the frame that says what a wait there was for
 * @property {Float64Array} time  by row: when it was sampled, or when the wait began
 * @property {Float64Array} node  by row
 * @property {Float64Array} samples  by row
 * @property {Float64Array} amount  by row: events or nanoseconds
 * @property {Series[]} series
 * @property {Track[]} tracks
 * @property {number[]} extent  the first and the last moment
 */

export const NS_PER_US = 1000;

/** @param {string} base64 */
async function inflate(base64) {
  const text = atob(base64), packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  // A gzip stream ends with the size of its contents.
  const bytes = new Uint8Array(new DataView(packed.buffer).getUint32(packed.length - 4, true));
  const { readable, writable } = new DecompressionStream("gzip");
  const reader = readable.getReader();
  void writable.getWriter().write(packed);
  for (let size = 0; size < bytes.length;) {
    const { value } = await reader.read();
    if (!value) throw new Error("its data is cut short");
    bytes.set(value, size);
    size += value.length;
  }
  return bytes;
}

/**
 * Returns a function that reads the next `count` numbers.
 * @param {Uint8Array} bytes
 */
function columnReader(bytes) {
  let next = 0;
  return (/** @type {number} */ count) => {
    const column = new Float64Array(count);
    let at = next;
    for (let i = 0; i < count; i++) {
      let byte = bytes[at++], value = byte & 127;
      for (let scale = 128; byte > 127; scale *= 128) {
        byte = bytes[at++];
        value += (byte & 127) * scale;
      }
      column[i] = value;
    }
    next = at;
    return column;
  };
}

/**
 * Gives each series its track and its thread's name. The threads of a process stay together, and
 * those with the most samples on a CPU come first.
 * @param {Profile} profile
 */
function groupThreads({ header, functions, series, tracks }) {
  /** @type {Map<string, Track>} */ const trackOf = new Map();
  /** @type {Map<string, number>} */ const funcOf = new Map();
  /** @type {Map<string, number>} */ const load = new Map();
  const processKey = (/** @type {Thread} */ thread) => `${thread.recording} ${thread.pid}`;
  const threadKey = (/** @type {Thread} */ thread) => `${processKey(thread)} ${thread.tid}`;
  const loadOf = (/** @type {string} */ key) => load.get(key) ?? 0;

  for (const one of series) {
    const thread = header.threads[one.thread];
    const track = trackOf.get(threadKey(thread)) ?? { thread, series: [] };
    trackOf.set(threadKey(thread), track);
    track.thread = thread;
    track.series.push(one);
    one.threadFunc = funcOf.get(thread.name) ?? functions.push({ name: thread.name, object: -1 }) - 1;
    funcOf.set(thread.name, one.threadFunc);
    if (header.events[one.event].state === "running")
      for (const key of [processKey(thread), threadKey(thread)])
        load.set(key, loadOf(key) + one.end - one.first);
  }
  const sorted = [...trackOf.values()].sort(({ thread: a }, { thread: b }) =>
    loadOf(processKey(b)) - loadOf(processKey(a)) || a.recording - b.recording || a.pid - b.pid ||
    loadOf(threadKey(b)) - loadOf(threadKey(a)) || a.tid - b.tid);
  for (const track of sorted) {
    for (const one of track.series) one.track = tracks.length;
    tracks.push(track);
  }
}

/**
 * Puts the recordings on one axis by their clocks, but closes long gaps between them.
 * @param {Profile} profile
 */
function alignRecordings(profile) {
  const { header, series, time, amount } = profile;
  const spans = header.recordingStarts.map(start => ({ start, first: Infinity, last: 0, offset: 0 }));
  const spanOf = (/** @type {Series} */ one) => spans[header.threads[one.thread].recording];

  for (const one of series) {
    const span = spanOf(one), { state, isTime } = header.events[one.event];
    const before = state === "running" && isTime ? amount[one.first] / NS_PER_US : 0;
    span.first = Math.min(span.first, Math.max(0, Math.floor(time[one.first] - before)));
    span.last = Math.max(span.last, time[one.end - 1] + header.resolution);
    for (let row = one.first; state !== "running" && row < one.end; row++)
      span.last = Math.max(span.last, Math.ceil(time[row] + amount[row] / NS_PER_US));
  }
  const used = spans.filter(span => span.last).sort((a, b) => a.start - b.start);
  let origin = used[0]?.start ?? 0, first = Infinity, last = 0;
  for (const span of used) {
    const gap = span.start - origin + span.first - last;
    if (last && gap > last) origin += gap;
    span.offset = span.start - origin;
    first = Math.min(first, span.offset + span.first);
    last = Math.max(last, span.offset + span.last);
  }
  for (const one of series) {
    const { offset } = spanOf(one);
    for (let row = one.first; offset && row < one.end; row++) time[row] += offset;
  }
  profile.extent = last ? [first, last] : [0, 1];
}

/**
 * The columns are described in export/page.c.
 * @param {string} json
 * @returns {Promise<Profile>}
 */
export async function loadProfile(json) {
  /** @type {Header} */ const header = JSON.parse(json);
  const read = columnReader(await inflate(header.columns));
  const objectOf = read(header.names.length);
  const functions = header.names.map((name, func) => ({ name, object: objectOf[func] - 1 }));
  const rootFunc = functions.push({ name: "all", object: -1 }) - 1;
  const hiddenFunc = functions.push({ name: "[hidden]", object: -1 }) - 1;

  const parent = read(header.nodeCount), func = read(header.nodeCount), charged = read(header.nodeCount);
  for (let node = 0; node < parent.length; node++) {
    parent[node] = node - parent[node];
    charged[node] = node - charged[node];
  }
  func[0] = rootFunc;

  const heads = read(3 * header.seriesCount);
  /** @type {Series[]} */ const series = [];
  let rowCount = 0;
  for (let at = 0; at < heads.length; at += 3)
    series.push({ thread: heads[at], event: heads[at + 1], first: rowCount,
                  end: rowCount += heads[at + 2], track: 0, threadFunc: 0 });

  const time = read(rowCount), node = read(rowCount), samples = read(rowCount), amount = read(rowCount);
  for (const { first, end } of series)
    for (let row = first, slice = 0, latest = 0; row < end; row++) {
      time[row] = (slice += time[row]) * header.resolution;
      amount[row] = latest = amount[row] ? amount[row] - 1 : latest;
    }

  const profile = { header, functions, rootFunc, hiddenFunc, parent, func, charged, time, node, samples,
                    amount, series, tracks: [], extent: [0, 1] };
  if (!header.isDifferential) {
    groupThreads(profile);
    alignRecordings(profile);
  }
  return profile;
}
