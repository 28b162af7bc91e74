"use strict";

const { recommended } = require("@eslint/js").configs;
const globals = require("globals");

module.exports = [
  recommended,
  { languageOptions: { globals: globals.node }, rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  { files: ["**/*.js"], languageOptions: { sourceType: "commonjs" } },
];
