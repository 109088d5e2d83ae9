// The command line for what is on screen. It is made here, and not taken from a
// run's report, so that it is right before the run has ended, and if the run fails.

/** @typedef {{study: string, file?: string, settings: [string, string][]}} Job */

const switches = ["sweep"];

/** @param {string} word */
function quoted(word) {
  return /^[\w./:+-][\w./:=%+-]*$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

/** @param {Job} job */
export function commandLine({ study, file, settings }) {
  const flags = settings.map(([name, value]) => (switches.includes(name) ? `--${name}` : `--${name} ${quoted(value)}`));
  return ["ebb", study, ...(file ? [quoted(file)] : []), ...flags].join(" ");
}
