const js = require("@eslint/js");

// The type checker knows the browser's globals, so it is the one to find undefined names.
module.exports = [js.configs.recommended, { rules: { "no-undef": "off" } }];
