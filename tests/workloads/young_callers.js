// outer > caller > callee, where each caller is a young closure, and callees soon take its address.
'use strict';
const kept = new Array(100);

function makeCallee() {
  return function callee(x) { return (x + 1) | 0; };
}

function makeCaller() {
  return function caller(called) {
    let sum = 0;
    for (let i = 0; i < 200; i++) sum = called(sum);
    return sum;
  };
}

function outer() {
  for (let i = 0; i < kept.length; i++) kept[i] = makeCallee();
  return makeCaller()(kept[0]);
}

while (process.cpuUsage().user < 6e5)
  for (let i = 0; i < 1000; i++) outer();
