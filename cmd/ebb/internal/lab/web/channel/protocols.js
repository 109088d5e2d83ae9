/**
 * @typedef {object} Protocol
 * @property {string} title
 * @property {string} note what one sees
 * @property {{protocol: string, policy: string, bitrate: string, payload: string, speed: string}} settings
 *   the speed is for a link that gives none
 */

const slotted = { policy: "", bitrate: "", payload: "", speed: "8" };

/** @type {Protocol[]} */
export const protocols = [
  {
    title: "Pure ALOHA",
    settings: { ...slotted, protocol: "pure" },
    note:
      "Stations send whenever they like. A frame is lost if any other overlaps it, however slightly, so even a " +
      "lightly loaded channel wastes much of its time.",
  },
  {
    title: "Slotted ALOHA",
    settings: { ...slotted, protocol: "slotted" },
    note:
      "Stations send only at the start of a slot, so frames overlap wholly or not at all. " +
      "That alone doubles the best throughput. Past a load of 1, more traffic carries less.",
  },
  {
    title: "Backoff, no randomness",
    settings: { ...slotted, protocol: "backoff", policy: "ethernet jitter=none" },
    note:
      "After a collision the wait doubles, but by the same amount for everyone. " +
      "Stations that collide once wait in step and collide again, until they give up. " +
      "The channel sits idle while they all wait.",
  },
  {
    title: "Backoff, no doubling",
    settings: { ...slotted, protocol: "backoff", policy: "ethernet curve=constant" },
    note:
      "After a collision the wait is random, but its window stays at two slots. " +
      "That parts two stations, but not a crowd. " +
      "Raise the load, and retries fill every slot: the channel is always busy, and carries almost nothing.",
  },
  {
    title: "Binary exponential backoff",
    settings: { ...slotted, protocol: "backoff", policy: "ethernet" },
    note:
      "After each collision a station doubles its window, and waits a random number of slots within it. " +
      "The randomness parts the stations that collided, and the doubling finds a window that fits the crowd.",
  },
  {
    title: "Ethernet",
    settings: { protocol: "ethernet", policy: "ethernet", bitrate: "10", payload: "1500", speed: "64" },
    note:
      "Stations listen before they send, and stop as soon as they hear a collision. " +
      "A collision then takes less than a slot, however long the frame. " +
      "Under a heavy load one station can capture the channel while the others’ windows grow.",
  },
  {
    title: "Wi-Fi",
    settings: { protocol: "wifi", policy: "wifi", bitrate: "54", payload: "1500", speed: "64" },
    note:
      "A radio cannot hear a collision while it sends, so one costs a whole frame. " +
      "Stations therefore wait a random number of idle slots even before the first attempt, and stop counting " +
      "while the channel is busy.",
  },
];

/**
 * The protocol that has this policy as its own, or else the usual one of its kind.
 * @param {string} kind
 * @param {string} policy
 */
export function findProtocol(kind, policy) {
  const ofKind = protocols.filter(({ settings }) => settings.protocol === kind);
  return ofKind.find(({ settings }) => settings.policy === policy) ?? ofKind.at(-1);
}

/**
 * @param {string} kind
 * @param {string} policy
 */
export function protocolTitle(kind, policy) {
  const found = findProtocol(kind, policy);
  if (found?.settings.policy === policy) return found.title;
  return `${kind === "backoff" ? "Backoff" : (found?.title ?? kind)} with ${policy}`;
}

/**
 * A protocol's note tells what its own policy does, which may be untrue of another.
 * @param {string} kind
 * @param {string} policy
 */
export function protocolNote(kind, policy) {
  const found = findProtocol(kind, policy);
  if (!found || found.settings.policy === policy) return found?.note ?? "";
  return (
    `Stations wait as your policy says, in whole slots. ` +
    `Keep “${found.settings.policy}” at its start, so that its times suit the slot.`
  );
}
