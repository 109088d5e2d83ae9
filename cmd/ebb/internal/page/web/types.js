// The data that view.go writes.

/**
 * @typedef {object} View
 * @property {string} study
 * @property {string} title
 * @property {string} command
 * @property {Setting[]} settings
 * @property {Headline[]} headlines the answer in brief, if the study gives one
 * @property {Column[]} columns
 * @property {Result[]} results
 * @property {Strip[]} strips
 * @property {Chart[]} charts
 * @property {Grid[]} grids
 * @property {Flow[]} flows
 * @property {{name: string, text: string}[]} files
 * @property {string[]} notes
 * @property {Remedy[]} remedies those that belong to no grid
 * @property {string[]} caveats what every verdict rests on
 * @property {string[]} warnings
 * @property {string} csv
 */

/** @typedef {{target: string, isCall: boolean}} Question for a call's policy and timeout, or a service's workers */
/** @typedef {{text: string, failed: boolean, lines?: string, questions?: Question[]}} Headline */
/** @typedef {{for: string, text: string, note?: string}} Paste */
/** @typedef {{name: string, value: string}} Setting */
/** @typedef {{key: string, label: string, detail: boolean}} Column */
/** @typedef {{mean: string, interval: string}} Figure */
/** @typedef {{name: string, slots: string}} Strip */
/**
 * @typedef {object} Grid
 * @property {string} title
 * @property {string[]} columns
 * @property {{name: string, cells: Cell[]}[]} rows
 * @property {string[]} [notes]
 * @property {Remedy[]} [remedies]
 */
/** @typedef {{text: string, heat: number, failed: boolean, worst: boolean, story: string}} Cell */
/** @typedef {{label: string, from: number, to: number}} Band */

/**
 * @typedef {object} Remedy a change to the system that was tried
 * @property {"policy" | "gate" | "queue"} kind
 * @property {string} under the name of the policy that it was tried on top of
 * @property {string} text
 * @property {boolean} helps
 * @property {boolean} best
 * @property {number | null} success
 * @property {string[]} down the faults that it does not recover from
 * @property {string[]} harms
 * @property {{target: string, key: string, value: string}[]} edits to the scenario; an empty value removes the key
 * @property {Paste[]} pastes
 */

/**
 * @typedef {object} Result
 * @property {string} name
 * @property {string} policy
 * @property {Setting[]} point
 * @property {Record<string, Figure | undefined>} figures
 * @property {string} verdict
 * @property {string} brief the verdict without its evidence
 */

/**
 * @typedef {object} Chart
 * @property {string} title
 * @property {string} caveat what the picture would otherwise hide
 * @property {string} xLabel
 * @property {string} yLabel
 * @property {string} group
 * @property {number[]} x
 * @property {Series[]} series
 * @property {Band[]} bands
 */

/**
 * @typedef {object} Series
 * @property {string} name
 * @property {(number | null)[]} y
 * @property {(number | null)[]} ci95 empty if there are no intervals
 * @property {"line" | "points" | "bars" | "reference"} style
 * @property {number} [predicts] for a reference, the place of the series whose colour it takes
 */

/**
 * @typedef {object} Flow each series has a value for each of the seconds, or null once a run was stopped
 * @property {string} name
 * @property {number[]} seconds
 * @property {Band[]} faults
 * @property {(number | null)[][]} queues
 * @property {(number | null)[][]} shed
 * @property {(number | null)[][]} routes the goodput of each named route
 * @property {(number | null)[][]} routeShed what the gate refuses of each named route
 * @property {Record<"attempts" | "retries" | "waiting", (number | null)[]>[]} calls
 */

export {};
