// usage: node known_calls.js ADDON phases|bursts|churn MILLISECONDS
//
// Runs tasks in turn for that much CPU time, and prints the time that each took, as JSON.
// A function here calls another only if its body holds the name of the other.
'use strict';
const fs = require('fs');
const vm = require('vm');

const [addonPath, mode, milliseconds] = process.argv.slice(2);
const addon = { exports: {} };
process.dlopen(addon, addonPath);
const { threadMs, callFromC } = addon.exports;
const sleeper = new Int32Array(new SharedArrayBuffer(4));
const kept = new Array(1000);

function spin(rounds) {
  let sum = 1;
  for (let i = 0; i < rounds; i++) sum = (sum * 31 + i) % 65521;
  return sum;
}

function smallInner(x) {
  return (x * 31 + 7) % 65521;
}

function smallOuter(x) {
  return smallInner(x) % 8191;
}

function taskInlined() {
  let sum = 1;
  for (let i = 0; i < 30000; i++)
    sum = smallOuter(sum + i);
  return sum;
}

function descend(depth) {
  if (depth)
    return descend(depth - 1) + 1;
  return spin(30000);
}

function taskRecursive() {
  return descend(20);
}

function taskGarbage() {
  for (let i = 0; i < 2000; i++) {
    const youngClosure = (n) => new Array(40).fill(i + spin(n));
    kept[i % kept.length] = youngClosure(10);
  }
}

function byRemainder(a, b) {
  return spin(200) && a % 7 - b % 7;
}

function taskSorted() {
  return Array.from(new Array(50).keys()).sort(byRemainder);
}

function calledBack() {
  return spin(30000);
}

function taskNative() {
  return callFromC(calledBack);
}

function* produce() {
  for (let i = 0; i < 30; i++)
    yield spin(1000);
}

function taskGenerator() {
  return [...produce()];
}

function taskKernel() {
  for (let i = 0; i < 20; i++)
    fs.readFileSync('/proc/self/stat');
}

function taskRegExp() {
  return /^(a+)+b/.test('a'.repeat(16));
}

function taskBeforeSleep() {
  return spin(20000);
}

function taskAfterSleep() {
  return spin(60000);
}

function nap() {
  Atomics.wait(sleeper, 0, 0, 0.5);
}

// Each script is garbage soon after it has run, and the next, of the same size, may take its place.
// Its functions have its number in their names, and viaN calls only those whose number is N mod 4.
let scripts = 1000;
const callers = [0, 1, 2, 3].map((n) => vm.runInThisContext(`(function via${n}(f) { return f(); })`));

function taskChurn() {
  const n = scripts++;
  const made = vm.runInThisContext(`(function outer${n}() {
    const inner${n} = (x) => { for (let i = 0; i < 500; i++) x = (x * 31 + i) % 65521; return x; };
    let sum = 0;
    for (let i = 0; i < ${n % 3 ? 100 : 1500}; i++) sum += inner${n}(i);
    return sum;
  })`, { filename: `made${n}.js` });
  callers[n % 4](made);
  if (n % 3 === 0) globalThis.gc();
}

const modes = {
  phases: [taskInlined, taskRecursive, taskGarbage, taskSorted, taskNative, taskGenerator,
    taskKernel, taskRegExp],
  bursts: [taskBeforeSleep, nap, taskAfterSleep],
  churn: [taskChurn],
};

function runTasks(tasks, endMs) {
  const spentMs = {};
  for (let before = threadMs(); before < endMs;) {
    for (const task of tasks) {
      task();
      const now = threadMs();
      spentMs[task.name] = (spentMs[task.name] ?? 0) + now - before;
      before = now;
    }
  }
  return spentMs;
}

console.error('started');
console.log(JSON.stringify(runTasks(modes[mode], threadMs() + Number(milliseconds))));
