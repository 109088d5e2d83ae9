// An address holds the whole state of a tab: #v1/storm?clients=200&seed=1
//
// People keep these links, so every later release must open them. A change of
// meaning needs a new version, with a translation here from the old one.
//
// The tab is channel, storm, services, contention or stability. Settings are named as the command's
// flags are, and any may be left out. A preset means what the release that opens the link means by it.
// These settings are the lab's own:
//
//   selected   which policy is in the editor, from 1
//   compare    whether the storm shows all the policies
//   scenario   the scenario's text
//   aside      a policy that is set aside, since it names a call that the scenario lacks
//   at         the graph's moment, in seconds
//   drill      "true" runs the drill
//   cell       the drill's open cell, as in "db pause"
//   cell-at    the moment of that cell's graph
//   slot       the animation's place
//   speed      the animation's slots a second
//   sweep      one sweep's settings, separated by ";"

const version = "v1";

/**
 * @param {string} hash
 * @returns {{tab: string, given: URLSearchParams, problem?: string}}
 */
export function readAddress(hash) {
  const [, linkVersion, tab = "", query] = /^#(v\d+)\/([^?]*)\??(.*)$/s.exec(hash) ?? [];
  if (linkVersion === version || hash === "") {
    return { tab, given: new URLSearchParams(query) };
  }
  const problem = linkVersion
    ? "This link was made by a newer ebb. Upgrade to open it."
    : "This is not a link to a view of the lab.";
  return { tab: "", given: new URLSearchParams(), problem };
}

/**
 * Escapes only what would be misread, and what mail and chat programs would take for the link's end.
 * @param {string} value
 */
function escaped(value) {
  const query = new URLSearchParams({ v: value }).toString().slice("v=".length);
  return query.replace(/%(3D|3A|3B|2C|2F)/g, decodeURIComponent).replaceAll("*", "%2A");
}

/**
 * An empty list is written too, so that a link never leans on a default.
 * @param {string} tab
 * @param {[string, string[]][]} [settings]
 */
export function writeAddress(tab, settings = []) {
  const words = settings.flatMap(([name, values]) =>
    (values.length > 0 ? values : [""]).map((value) => `${name}=${escaped(value)}`),
  );
  return `#${version}/${tab}${words.length > 0 ? "?" : ""}${words.join("&")}`;
}
