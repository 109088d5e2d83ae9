import js from "@eslint/js";

export default [
  { ignores: ["**/third_party/", "bin/", "dist/"] },
  js.configs.recommended,
  {
    rules: {
      "no-undef": "off", // tsc checks names against the browser's own types
      eqeqeq: "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-shadow": "error",
      "no-eval": "error",
      "max-lines": ["error", 300],
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
          property,
          message: "Users' text must stay text: build elements with h().",
        })),
      ],
    },
  },
];
