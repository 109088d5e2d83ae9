import js from "@eslint/js";

// ESLint looks only below the folder that it runs in, so "npm run lint" runs it one folder up, to reach page/web too.
export default [
  { ignores: ["**/third_party/"] },
  js.configs.recommended,
  {
    rules: {
      "no-undef": "off", // tsc checks names against the browser's own types
      eqeqeq: "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-shadow": "error",
      "no-eval": "error",
      "max-len": ["error", 120],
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
