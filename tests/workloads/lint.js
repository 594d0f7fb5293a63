// usage: NODE_PATH=FOLDER_WITH_ESLINT node lint.js FILE ROUNDS
'use strict';
const { Linter } = require('eslint/universal');
const source = require('fs').readFileSync(process.argv[2], 'utf8');
const rules = { 'no-unused-vars': 1, 'no-unreachable': 1, 'prefer-const': 1, complexity: 1 };

function lintRounds(rounds) {
  for (let round = 0; round < rounds; round++)
    new Linter().verify(source, [{ rules }]);
}

lintRounds(Number(process.argv[3]));
