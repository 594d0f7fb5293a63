// NODE_PATH must name the folder that holds @eslint/js.
const js = require("@eslint/js");

const message = "Names are untrusted: add text, never markup.";

module.exports = [
  js.configs.recommended,
  {
    files: ["**/*.js"],
    rules: {
      "no-undef": "off", // tsc checks this, and knows the browser's globals
      "eqeqeq": "error",
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-new-func": "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe"].map(property => ({ property, message })),
        { object: "document", property: "write", message },
      ],
    },
  },
  { ignores: ["*.cjs"] },
];
